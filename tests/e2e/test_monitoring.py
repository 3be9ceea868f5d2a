"""The files under deploy/, with real Prometheus and two coordinators of one store."""

import json
import math
import re
import shutil
import socket
import subprocess
import urllib.request
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from tests.support.nights import NAME, night
from tests.support.service import ROOT, Gradgate, wait_until

pytestmark = pytest.mark.skipif(not shutil.which("prometheus"), reason="no Prometheus is installed")
DEPLOY = ROOT / "deploy"
DASHBOARDS = sorted((DEPLOY / "grafana/dashboards").glob("*.json"))
# As Grafana would fill them in.
VARIABLES = {"$job": "gradgate", "$subject": ".*", "$__rate_interval": "30m"}
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Prometheus:
    def __init__(self, cli, targets, tls=False):
        config = (DEPLOY / "prometheus/prometheus.yml").read_text().replace("30s", "250ms")
        config = config.replace("[localhost:7431]", json.dumps(targets))
        config = config.replace("localhost:7431", targets[0])
        if tls:
            config = re.sub(r"# (scheme|tls_config|authorization):", r"\1:", config)
        (cli.folder / "prometheus.yml").write_text(config)
        shutil.copy(DEPLOY / "prometheus/alerts.yml", cli.folder)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        command += [f"--web.listen-address={self.address}", "--log.level=warn"]
        cli.processes.append(subprocess.Popen(command, cwd=cli.folder))

    def ask(self, path, **parameters):
        with OPENER.open(f"http://{self.address}/api/v1/{path}?{urlencode(parameters)}") as answer:
            return json.load(answer)["data"]

    def values(self, query):
        for name, value in VARIABLES.items():
            query = query.replace(name, value)
        return [float(series["value"][1]) for series in self.ask("query", query=query)["result"]]

    def has(self, query):
        try:
            return self.values(query)
        except OSError:
            return False


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watched")
    with Gradgate(folder) as cli, Gradgate(folder) as second:
        cli.start_server()
        second.start_server()
        prometheus = Prometheus(cli, [cli.http, second.http])
        cli.start_worker()
        # One schedule that passes, and one that fails.
        (folder / "well.yaml").write_text("subjects: nn.ReLU/default\nchecks: forward\n")
        cli.run("schedule", "add", "well", "well.yaml", "--cron", "0 2 29 2 *")
        cli.run("schedule", "trigger", "well")
        night(cli, bad=False)
        wait_until(lambda: prometheus.has("count(gradgate_schedule_failures) == 4"))
        run = night(cli, bad=True)
        wait_until(lambda: prometheus.has('count(gradgate_schedule_failures{age="old"}) == 4'))
        yield SimpleNamespace(cli=cli, prometheus=prometheus, run=run)


def panels(path):
    return {panel["title"]: panel for panel in json.loads(path.read_text())["panels"]}


def test_promtool_accepts_the_configuration_and_every_rule_passes_its_tests():
    folder = DEPLOY / "prometheus"
    subprocess.run(["promtool", "check", "config", folder / "prometheus.yml"], check=True)
    subprocess.run(["promtool", "test", "rules", folder / "alerts_test.yml"], check=True)
    alerts = set(re.findall(r"alert: (\w+)", (folder / "alerts.yml").read_text()))
    tested = (folder / "alerts_test.yml").read_text()
    assert alerts == set(re.findall(r"alertname: (\w+)\s+exp_alerts", tested))
    assert alerts == set(re.findall(r"`(Gradgate\w+)`", (ROOT / "docs/monitoring.md").read_text()))


@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: path.stem)
def test_every_query_has_data_and_counts_a_second_coordinator_once(watched, path):
    prometheus = watched.prometheus
    one = f'job="$job", instance="{watched.cli.http}"'
    for title, panel in panels(path).items():
        for query in (target["expr"] for target in panel["targets"]):
            both = prometheus.values(query)
            assert both, title
            assert all(map(math.isfinite, both)), title
            alone = prometheus.values(query.replace('job="$job"', one))
            if title == "Coordinators":
                assert (both, alone) == ([2], [1])
            elif "rate(" in query or "time()" in query:
                # These change between the two queries, and between the two scrapes.
                assert sum(both) < 1.5 * sum(alone) + 5 * ("time()" in query), title
            else:
                assert sorted(both) == sorted(alone), title
    for variable in json.loads(path.read_text())["templating"]["list"]:
        if found := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
            assert prometheus.values(f"count by ({found[2]}) ({found[1]})"), variable["name"]


def test_the_rules_and_the_manual_name_real_metrics(watched):
    exported = set(re.findall(r"^# TYPE (\w+)", watched.cli.metrics(), re.MULTILINE))
    rules = (DEPLOY / "prometheus/alerts.yml").read_text()
    assert set(re.findall(r"\((gradgate_\w+)", rules)) <= exported
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert set(re.findall(r"^\| `(gradgate_\w+)`", manual, re.MULTILINE)) == exported


def test_a_bad_night_alerts_once_and_each_alert_leads_to_its_page(watched):
    def firing():
        alerts = watched.prometheus.ask("alerts")["alerts"]
        found = {(a["labels"]["alertname"], a["labels"].get("subject")): a for a in alerts}
        return (alerts, found) if found.keys() == expected else None

    wrong, slow = (
        ("GradgateNewFailure", f"cases.py::{NAME}"),
        ("GradgateSlowdown", "cases.py::timed"),
    )
    expected = {wrong, slow, ("GradgateStillFailing", None)}
    alerts, found = wait_until(firing)
    # The new failure is in two dtypes.
    assert len(alerts) == 4
    with OPENER.open(found[wrong]["annotations"]["page"]) as page:
        assert f"/runs/{watched.run['id']}?subject=cases.py" in page.url
    with OPENER.open(found[slow]["annotations"]["page"]) as page:
        assert f'href="/runs/{watched.run["id"]}"' in page.read().decode()


def test_the_commented_lines_scrape_a_server_that_wants_tls_and_a_token(cli):
    cli.run("certs", ".")
    (cli.folder / "token").write_text(
        cli.run("token", "create", "metrics", "--role", "read").stdout
    )
    server = cli.spawn("server", "--listen", "127.0.0.1:0", "--http", "0.0.0.0:0", "--tls", ".")
    port = re.search(r"https://\S+:(\d+)", server.stdout.readline())[1]
    prometheus = Prometheus(cli, [f"127.0.0.1:{port}"], tls=True)
    wait_until(lambda: prometheus.has("gradgate_store_up == 1"))
    cli.run("token", "revoke", "metrics")
    wait_until(lambda: prometheus.has("up == 0"))
