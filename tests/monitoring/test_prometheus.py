"""A real run's metrics, and the shipped rules and dashboards in a real Prometheus."""

import json
import subprocess

import yaml

from tests.monitoring.pages import Run, page_url
from tests.monitoring.prometheus import DEPLOY, prometheus
from tests.monitoring.scraping import fetch, lint, samples, values
from tests.support.media import jpeg, scene
from tests.support.needs import program
from tests.support.waiting import until

EVERYWHERE = {"everywhere": [[0, 0], [1, 0], [1, 1], [0, 1]]}
NAME = """Bob's "café" door"""
RULES = DEPLOY / "prometheus"


def panel_queries(camera):
    """Each query of each panel, with the values that Grafana would put in."""
    for path in sorted((DEPLOY / "grafana" / "dashboards").iterdir()):
        for panel in json.loads(path.read_text())["panels"]:
            for target in panel["targets"]:
                query = target["expr"].replace("$__rate_interval", "20s").replace("$__range", "30m")
                # Grafana's own escaping, of a plain `$camera`, would spoil a name that holds a quote.
                query = query.replace("${camera:doublequote}", '"' + camera.replace('"', '\\"') + '"')
                assert "$" not in query
                yield f"{path.stem}: {panel['title']}: {target['refId']}", query


def test_every_panel_has_data_and_stopping_the_scan_workers_fires_their_alert(facestream, tmp_path):
    camera = {"source": "demo", "zones": EVERYWHERE}
    sinks = {"log": {"type": "jsonl", "path": "events.jsonl"}}
    run = Run(facestream, {NAME: camera}, "--replicas", "scan=2", sinks=sinks)
    address = run.url.removeprefix("http://")
    with prometheus(tmp_path, "prometheus.yml", {"127.0.0.1:8470": address}) as server:
        until(lambda: len(server.query('up{job="facestream-workers"} == 1')) == 7, 90, "every worker")
        assert {fetch(f"{url}/readyz").status for url in run.workers()} == {200}
        assert [lint(text) for text in run.scrape()] == [None] * 8
        assert server.firing() == []

        assert facestream("scale", "scan=0").wait() == 0
        (alert,) = until(server.firing, 90, "an alert")
        assert (alert["labels"]["alertname"], alert["labels"]["stage"]) == (
            "FacestreamStageWithoutWorker",
            "scan",
        )
        assert "facestream worker scan" in alert["annotations"]["action"]
        assert server.query('facestream_backlog_frames{stage="scan"} > 0')

        # Frames have been dropped meanwhile, so now the panels of drops have data too.
        assert facestream("scale", "scan=1").wait() == 0
        empty = dict(panel_queries(NAME))
        assert len(empty) > 30

        def every_panel_has_had_data():
            for name in [name for name, query in empty.items() if server.query(query)]:
                del empty[name]
            return not empty

        until(every_panel_has_had_data, 60, empty)
        until(lambda: not server.firing(), 60, "the alert to end")
        (variable,) = json.loads((DEPLOY / "grafana/dashboards/camera.json").read_text())["templating"][
            "list"
        ]
        metric, label = variable["query"].removeprefix("label_values(").removesuffix(")").split(", ")
        assert [labels[label] for labels, _ in server.query(metric)] == [NAME]


def test_the_shipped_configuration_scrapes_a_page_that_wants_a_token(facestream, redis_url, tmp_path):
    token = "0123456789abcdef"
    web = facestream("web", "--redis", redis_url, "--web", "0", env={"FACESTREAM_WEB_TOKEN": token})
    facestream("worker", "sink", "--redis", redis_url)
    replacements = {"127.0.0.1:8470": page_url(web).removeprefix("http://")}
    with prometheus(tmp_path, "prometheus.yml", replacements) as server:
        (tmp_path / "web-token").write_text(f"{token}\n")
        until(lambda: len(server.query("up == 1")) == 2, 60, "the page and the worker")


def test_200_cameras_have_under_10_000_series_and_removed_cameras_have_none(facestream, redis_url, link):
    cameras = {f"camera {number}": {"zones": EVERYWHERE} for number in range(200)}
    run = Run(facestream, cameras, "--redis", redis_url, limits={"max_age_seconds": 120})
    until(lambda: len(run.workers()) == 6, 90, "the workers")
    picture = jpeg(scene((160, 120)))
    for name in cameras:
        link.client.xadd(link.keys.inbox(name), {"image": picture})
    until(lambda: sum(camera["finished"] for camera in run.status()["cameras"]) == 200, 120, "all results")

    text = "".join(run.scrape())
    for name in (
        "frames_received",
        "frames_finished",
        "searched_pixels",
        "faces",
        "zone_entries",
        "reconnects",
    ):
        assert len(values(text, f"facestream_camera_{name}_total")) == 200, name
    # With room for ten kinds of drop at every camera, and fifty more workers.
    per_worker = max(sum("camera" not in s.labels for s in samples(each)) for each in run.scrape())
    assert len(samples(text)) + 200 * 10 + 50 * per_worker < 10_000

    # A camera that is not listed stays as long as its input stream does, which is for a minute.
    for name in cameras:
        link.client.delete(link.keys.inbox(name))
    run.set_cameras({"camera 0": cameras["camera 0"]})

    def named():
        return {s.labels["camera"] for s in samples("".join(run.scrape())) if "camera" in s.labels}

    until(lambda: named() == {"camera 0"}, 60, "the other cameras' series to go")


def test_every_alert_has_a_case_that_fires_it_and_says_what_to_do():
    groups = yaml.safe_load((RULES / "rules.yml").read_text())["groups"]
    alerts = {rule["alert"]: rule for group in groups for rule in group["rules"] if "alert" in rule}
    tests = yaml.safe_load((RULES / "rules.test.yml").read_text())["tests"]
    cases = [case for test in tests for case in test.get("alert_rule_test", [])]
    manual = (DEPLOY.parent / "docs" / "monitoring.md").read_text()

    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == alerts.keys()
    assert all(rule["annotations"]["action"] and name in manual for name, rule in alerts.items())
    subprocess.run([program("promtool"), "test", "rules", RULES / "rules.test.yml"], check=True)
