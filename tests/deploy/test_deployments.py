"""The Compose and Kubernetes files, checked by their own tools and then run without containers."""

import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
from typing import NamedTuple

import kubernetes_validate
import pytest
import yaml

from facestream.detector.model import SHIPPED_MODEL
from facestream.transport.connection.keys import STAGES
from tests.monitoring.prometheus import DEPLOY, prometheus
from tests.monitoring.scraping import fetch, values
from tests.support.needs import program
from tests.support.servers import free_port
from tests.support.waiting import until

PASSWORD = "p@ss/w#rd %41?"
TOKEN = "0123456789abcdef"
SECRETS = {"REDIS_PASSWORD": PASSWORD, "FACESTREAM_WEB_TOKEN": TOKEN, "GRAFANA_PASSWORD": "another"}
PROCESSES = {*STAGES, "sink", "web"}


class Container(NamedTuple):
    name: str
    command: list[str]
    environment: dict[str, str]
    probes: list[tuple[int, str]]  # port and path


def compose(secrets):
    command = [program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=DEPLOY, env=secrets, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    done = compose(SECRETS)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


@pytest.fixture(scope="module")
def manifests():
    return list(yaml.safe_load_all(subprocess.check_output([program("kustomize"), "build", DEPLOY])))


def of_kind(manifests, kind):
    return {item["metadata"]["name"]: item["spec"] for item in manifests if item["kind"] == kind}


@pytest.fixture
def start(facestream, tmp_path):
    """Starts containers' commands. Ports, host names and mount points become this machine's.

    The settings name a model of the user's own, and as in a read-only container there is no temporary folder.
    """
    servers = []
    config = shutil.copytree(DEPLOY / "config", tmp_path / "config")
    shutil.copytree(SHIPPED_MODEL, config / "model")
    text = (config / "pipeline.yaml").read_text().replace("/data", str(tmp_path / "data"))
    (config / "pipeline.yaml").write_text(text + "detector: {model: model}\n")
    (tmp_path / "sitecustomize.py").write_text("import tempfile; tempfile.tempdir = '/dev/null'")
    assert "ENV XDG_DATA_HOME=/data" in (DEPLOY / "Dockerfile").read_text()
    image = {"PYTHONPATH": tmp_path, "XDG_DATA_HOME": tmp_path / "data"}

    def start_all(redis_command, containers):
        redis_port = str(free_port())
        assert redis_command[0] == "redis-server"
        local = ["--bind", "127.0.0.1", "--port", redis_port, "--loglevel", "warning"]
        probes, processes = [], []
        for container in containers:
            port = free_port()
            environment = image | container.environment
            variable = "FACESTREAM_WEB" if container.name == "web" else "FACESTREAM_METRICS"
            assert {f"0.0.0.0:{probed}" for probed, _ in container.probes} <= {environment[variable]}
            environment[variable] = f"127.0.0.1:{port}"
            assert environment["FACESTREAM_REDIS"] == "redis://redis:6379"
            environment["FACESTREAM_REDIS"] = f"redis://127.0.0.1:{redis_port}"
            command = [word.replace("/etc/facestream", str(config)) for word in container.command]
            processes.append(facestream(*command, env=environment, cwd=tmp_path))
            probes += [f"http://127.0.0.1:{port}{path}" for _, path in container.probes]
            if container.name == "web":
                web = f"127.0.0.1:{port}"

        # Nothing orders containers, so Redis comes last: the others must be alive and not ready until then.
        until(lambda: all(fetch(url).status for url in probes), 90, "every process to listen")
        assert all(fetch(url).status == (200 if url.endswith("healthz") else 503) for url in probes)
        servers.append(subprocess.Popen([program("redis-server"), *redis_command[1:], *local], cwd=tmp_path))
        until(lambda: all(fetch(url).status == 200 for url in probes), 90, "every probe to pass")

        def faces_entered():
            events = fetch(f"http://{web}/api/events", Authorization=f"Bearer {TOKEN}").text
            return "face_entered" in events

        until(faces_entered, 90, "the demo camera's visitor")
        assert fetch(f"http://{web}/api/status").status == 401
        logs = [line for process in processes for line in process.stderr.splitlines()]
        assert logs
        assert all(json.loads(line)["message"] and PASSWORD not in line for line in logs)
        return web

    yield start_all
    for server in servers:
        server.kill()
        server.wait()


def test_compose_s_commands_make_a_pipeline_that_its_prometheus_scrapes(services, start, tmp_path):
    def container(name):
        check = " ".join(services[name].get("healthcheck", {}).get("test", []))
        probes = [(int(port), path) for port, path in re.findall(r"127\.0\.0\.1:(\d+)(/\w+)", check)]
        return Container(name, services[name]["command"], services[name]["environment"], probes)

    web = start(services["redis"]["command"], [container(name) for name in [*PROCESSES, "scan"]])

    (tmp_path / "token").write_text(TOKEN)
    replacements = {"web:8470": web, "/run/secrets/web_token": tmp_path / "token"}
    with prometheus(tmp_path, "compose.yml", replacements) as server:
        until(lambda: len(server.query("up == 1")) == len(PROCESSES) + 1, 60, "every target")
        assert [count for _, count in server.query('facestream_workers{stage="scan"}')] == [2]


def test_kubernetes_commands_make_a_pipeline_with_the_figures_that_keda_reads(manifests, start):
    secret = {"redis-password": PASSWORD, "web-token": TOKEN}

    def container(name):
        (spec,) = of_kind(manifests, "Deployment")[name]["template"]["spec"]["containers"]
        environment = {
            item["name"]: item.get("value") or secret[item["valueFrom"]["secretKeyRef"]["key"]]
            for item in spec["env"]
        }
        command = [re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], word) for word in spec["args"]]
        ports = {port["name"]: port["containerPort"] for port in spec["ports"]}
        gets = [spec[probe].get("httpGet") for probe in ("livenessProbe", "readinessProbe")]
        return Container(
            name, command, environment, [(ports[get["port"]], get["path"]) for get in gets if get]
        )

    web = start(container("redis").command, [container(name) for name in PROCESSES])

    text = fetch(f"http://{web}/metrics", Authorization=f"Bearer {TOKEN}").text
    scalers = of_kind(manifests, "ScaledObject").values()
    assert {scaler["scaleTargetRef"]["name"] for scaler in scalers} == set(STAGES) - {"feed"}
    for scaler in scalers:
        metric, stage = re.search(
            r'(\w+)\{stage="(\w+)"\}', scaler["triggers"][0]["metadata"]["query"]
        ).groups()
        assert stage == scaler["scaleTargetRef"]["name"]
        assert metric == "facestream_workers_needed"
        assert values(text, metric, stage=stage)[0] >= 1
        (trigger,) = scaler["triggers"]
        assert (trigger["metricType"], trigger["metadata"]["threshold"]) == ("AverageValue", "1")


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_password(missing):
    done = compose({name: value for name, value in SECRETS.items() if name != missing})
    assert done.returncode != 0
    assert f"set {missing}" in done.stderr


def test_compose_publishes_ports_on_loopback_only_and_none_that_would_stop_scaling(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
    for stage in STAGES:
        assert not services[stage].keys() & {"ports", "container_name", "hostname"}


def test_compose_stops_the_stages_in_their_order_and_never_rebuilds_to_scale(services):
    for stage, following in itertools.pairwise([*STAGES, "sink", "redis"]):
        assert list(services[stage]["depends_on"]) == [following]
    assert {services[name]["pull_policy"] for name in PROCESSES} == {"never"}


def test_the_sink_worker_and_the_page_share_the_history_s_volume_on_one_host(services, manifests):
    for name in "sink", "web":
        mounts = {
            (each["source"], each["target"], each.get("read_only")) for each in services[name]["volumes"]
        }
        assert ("data", "/data", None) in mounts

        template = of_kind(manifests, "Deployment")[name]["template"]
        pod = template["spec"]
        assert {"name": "data", "mountPath": "/data"} in pod["containers"][0]["volumeMounts"]
        assert {"name": "data", "persistentVolumeClaim": {"claimName": "data"}} in pod["volumes"]
        (term,) = pod["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        assert term["labelSelector"]["matchLabels"].items() <= template["metadata"]["labels"].items()
    assert "data" in of_kind(manifests, "PersistentVolumeClaim")


def test_grafana_is_provisioned_with_what_compose_mounts(services):
    mounts = {volume["target"]: volume["source"] for volume in services["grafana"]["volumes"]}
    provisioning = DEPLOY / mounts["/etc/grafana/provisioning"]
    (source,) = yaml.safe_load((provisioning / "datasources/prometheus.yml").read_text())["datasources"]
    (provider,) = yaml.safe_load((provisioning / "dashboards/facestream.yml").read_text())["providers"]
    dashboards = [
        json.loads(path.read_text()) for path in (DEPLOY / mounts[provider["options"]["path"]]).iterdir()
    ]

    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    assert len(dashboards) == 2
    assert {panel["datasource"]["uid"] for board in dashboards for panel in board["panels"]} == {
        source["uid"]
    }


def test_manifests_of_built_in_kinds_fit_kubernetes_s_schemas(manifests):
    built_in = [item for item in manifests if item["kind"] not in ("PodMonitor", "ScaledObject")]
    assert {item["kind"] for item in built_in} == {
        "ConfigMap",
        "Deployment",
        "NetworkPolicy",
        "PersistentVolumeClaim",
        "Service",
    }
    for item in built_in:
        kubernetes_validate.validate(item, "1.37", strict=True)


def test_every_pod_is_limited_not_root_and_monitored(manifests):
    monitors = of_kind(manifests, "PodMonitor").values()
    for name, deployment in of_kind(manifests, "Deployment").items():
        labels, pod = deployment["template"]["metadata"]["labels"], deployment["template"]["spec"]
        (container,) = pod["containers"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert container["resources"].keys() == {"requests", "limits"}
        scraped = [
            monitor["podMetricsEndpoints"][0]["port"]
            for monitor in monitors
            if monitor["selector"]["matchLabels"].items() <= labels.items()
        ]
        assert scraped == ([] if name == "redis" else [container["ports"][0]["name"]])


def test_the_image_is_not_root_and_copies_only_what_its_context_holds():
    lines = [
        shlex.split(line) for line in (DEPLOY / "Dockerfile").read_text().splitlines() if line[:1].isupper()
    ]
    context = re.findall(r"(?m)^!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text())
    copied = [name for line in lines if line[0] == "COPY" and "--from" not in line[1] for name in line[1:-1]]

    assert sorted(copied) == sorted(context)
    assert all((DEPLOY.parent / name).exists() for name in copied)
    assert ["USER", "10001:10001"] in lines
