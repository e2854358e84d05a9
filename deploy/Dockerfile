# From the repository's root: docker build -f deploy/Dockerfile -t facestream:0.1.0 .
FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/facestream
WORKDIR /source
COPY requirements/image.txt requirements/run.txt requirements/
RUN /opt/facestream/bin/pip install --no-cache-dir --no-deps -r requirements/image.txt
# The demo camera reads one picture of matplotlib's and never imports it, so its dependencies stay out.
RUN /opt/facestream/bin/pip install --no-cache-dir --no-deps --no-compile -c requirements/run.txt matplotlib
COPY pyproject.toml README.md ./
COPY workers workers
RUN /opt/facestream/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim-bookworm
RUN install -d -o 10001 -g 10001 /data
COPY --from=build /opt/facestream /opt/facestream
ENV PATH=/opt/facestream/bin:$PATH ORT_DISABLE_TELEMETRY=1
# The history is kept under this folder, which should be a volume.
ENV XDG_DATA_HOME=/data
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["facestream"]
CMD ["--help"]
