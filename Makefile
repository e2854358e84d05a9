# `make run` and `make test` need only Python 3.11 or newer. They install locked versions into .venv.
PYTHON ?= python3
VENV = .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# For example: make run ARGS=door.mp4, or make test ARGS='-k mqtt'
ARGS =

.PHONY: run quick test soak lint lock clean

run: $(VENV)/run.installed
	@$(BIN)/facestream run $(ARGS)

# Most tests wait more than they compute, so two run at a time. A file's tests share their servers.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile

quick: $(VENV)/test.installed
	$(PYTEST) -m 'not slow and not soak' $(ARGS)

test: $(VENV)/test.installed
	$(PYTEST) $(ARGS)

# Long chaos and load runs.
soak: $(VENV)/test.installed
	$(BIN)/pytest -m soak --timeout 1800 $(ARGS)

# mypy needs PyTorch's types for the training code.
lint: $(VENV)/test.installed $(VENV)/train.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs uv. Versions already locked stay, unless ARGS=--upgrade. test.txt decides; the others are parts of it.
LOCK := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml
EXTRAS := --extra demo --extra embedded --extra heic --extra mqtt --extra onvif
lock:
	$(LOCK) $(ARGS) $(EXTRAS) --group build --group dev -o requirements/test.txt
	$(LOCK) -c requirements/test.txt $(EXTRAS) --group build -o requirements/run.txt
	$(LOCK) -c requirements/test.txt --extra mqtt --extra onvif -o requirements/image.txt

clean:
	rm -rf $(VENV) dist build .mypy_cache .ruff_cache .pytest_cache .hypothesis

$(VENV)/created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "facestream needs Python 3.11 or newer. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/%.installed: requirements/%.txt pyproject.toml | $(VENV)/created
	@echo "Installing $< into $(VENV). The first time takes a minute or two." >&2
	@$(PIP) -r $<
	@$(PIP) --no-deps --no-build-isolation --editable .
	@touch $@
