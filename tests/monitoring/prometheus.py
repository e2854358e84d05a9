"""A real Prometheus, on loopback, with a shipped configuration."""

import contextlib
import math
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlencode

from tests.monitoring.scraping import fetch
from tests.support.needs import program
from tests.support.servers import free_port
from tests.support.waiting import until

DEPLOY = Path(__file__).parents[2] / "deploy"


class Prometheus:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def query(self, expression):
        """Each series that has a number, as its labels and that number."""
        found = fetch(f"{self.url}/api/v1/query?{urlencode({'query': expression})}").json()["data"]["result"]
        series = [(item["metric"], float(item["value"][1])) for item in found]
        return [(labels, value) for labels, value in series if math.isfinite(value)]

    def firing(self):
        alerts = fetch(f"{self.url}/api/v1/alerts").json()["data"]["alerts"]
        return [alert for alert in alerts if alert["state"] == "firing"]


@contextlib.contextmanager
def prometheus(folder, config_name, replacements):
    """Only addresses and paths differ from the shipped files, and it scrapes more often."""
    config = (DEPLOY / "prometheus" / config_name).read_text()
    for shipped, ours in replacements.items():
        assert shipped in config
        config = config.replace(shipped, str(ours))
    (folder / config_name).write_text(re.sub(r"_interval: \w+", "_interval: 1s", config))
    for name in "rules.yml", "web-token":
        shutil.copy(DEPLOY / "prometheus" / name, folder)
    port = free_port()
    command = [
        program("prometheus"),
        f"--config.file={folder / config_name}",
        f"--storage.tsdb.path={folder / 'data'}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--log.level=warn",
    ]
    with subprocess.Popen(command) as process:
        try:
            server = Prometheus(port)
            until(lambda: fetch(f"{server.url}/-/ready").status == 200, 60, "Prometheus to start")
            yield server
        finally:
            process.kill()
