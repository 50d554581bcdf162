"""A real Prometheus, promtool and Alertmanager."""

import itertools
import json
import re
import subprocess
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import urllib3
import yaml

from gpuslice.demo.fleet import Fleet
from gpuslice.server.demo import DemoExporter
from tests.support.processes import Daemon, free_port
from tests.support.programs import ROOT, need
from tests.support.waiting import eventually

RULES = ROOT / "alerts/gpuslice.rules.yaml"
ALERTMANAGER_EXAMPLE = ROOT / "alerts/alertmanager/alertmanager.yaml"
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def promtool(*arguments, **options):
    done = subprocess.run([need("promtool"), *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]


def run_rule_tests(folder, document):
    (folder / "rules.test.yaml").write_text(json.dumps(document))
    promtool("test", "rules", folder / "rules.test.yaml")


def run_tests_by_alert(folder, document, rules=RULES):
    """Each test looks at one alert. promtool would evaluate all for it, so it gets only that one and its records."""
    groups = yaml.load(rules.read_text(), yaml.CSafeLoader)["groups"]
    by_alert = defaultdict(list)
    for test in document["tests"]:
        [name] = {check["alertname"] for check in test["alert_rule_test"]}
        by_alert[name].append(test)
    for name, tests in by_alert.items():
        [expression] = [rule["expr"] for group in groups for rule in group["rules"] if rule.get("alert") == name]
        names = {name, *re.findall(r"\w+:gpuslice\w+:\w+", expression)}
        kept = [
            {**group, "rules": own}
            for group in groups
            if (own := [rule for rule in group["rules"] if rule.get("alert", rule.get("record")) in names])
        ]
        (folder / "own.rules.yaml").write_text(json.dumps({"groups": kept}))
        run_rule_tests(folder, {**document, "rule_files": ["own.rules.yaml"], "tests": tests})


def samples_of(text):
    return dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))


def with_labels(series, **labels):
    """The series as Prometheus stores it when its target has these labels and does not honour ours."""
    name, _, own = series.rstrip("}").partition("{")
    for label in labels:
        own = re.sub(rf'\b{label}="', f'exported_{label}="', own)
    return name + "{" + ",".join([*(f'{key}="{value}"' for key, value in labels.items()), own]).rstrip(",") + "}"


def demo_history(times, **options):
    """The samples of the demo at each of these times."""
    demo = DemoExporter(Fleet(1, times[0], **options))
    return [samples_of(demo.render_at(now).metrics.decode()) for now in times]


def calm_moment():
    """The demo moves with the clock. From this time, no pod comes or goes for ten minutes."""
    fleet = Fleet(1, 0)
    starts = itertools.count(1_800_000_000, 20)
    return next(at for at in starts if len({fleet.cluster(at + later).pods for later in range(0, 601, 20)}) == 1)


def assert_alerts(folder, values, minutes, expected, states="firing", every="1m"):
    """On these series, each with promtool's values a minute apart, exactly these alerts fire at some time."""
    query = f'group by (alertname) (max_over_time(ALERTS{{alertstate=~"{states}"}}[{minutes}m]))'
    samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in expected]
    test = {
        "interval": "1m",
        "input_series": [{"series": series, "values": own} for series, own in values.items()],
        "promql_expr_test": [{"expr": query, "eval_time": f"{minutes}m", "exp_samples": samples}],
    }
    rules = yaml.load(RULES.read_text(), yaml.CSafeLoader)
    groups = [group for group in rules["groups"] if group not in fleet_records(rules)]  # No alert reads those.
    (folder / "alerting.yaml").write_text(json.dumps({"groups": groups}))
    run_rule_tests(folder, {"rule_files": ["alerting.yaml"], "evaluation_interval": every, "tests": [test]})


def assert_scrape_alerts(folder, scrape, *expected):
    """If an exporter said this for five hours, with the other exporters in order, exactly these would fire."""
    others = {'gpuslice_exporter_info{exporter="cluster"}': 1}
    others |= {
        f'gpuslice_exporter_info{{exporter="node",node="{own["node"]}"}}': 1
        for own, _ in scrape.series("pool_node_info")
    }
    assert_alerts(
        folder,
        {series: f"{value}+0x300" for series, value in (others | samples_of(scrape.text)).items()},
        300,
        expected,
    )


def backfill(folder, times, history, targets):
    """Write the history into a Prometheus's data folder, once for each set of target labels."""
    points = defaultdict(list)
    for now, samples in zip(times, history, strict=True):
        for series, value in samples.items():
            points[series].append(f" {value} {now}\n")
    with (folder / "history.txt").open("w") as file:
        for series, own in points.items():
            for name in (with_labels(series, **target) for target in targets):
                file.writelines(name + point for point in own)
        file.write("# EOF\n")
    make_blocks(folder)


def fleet_records(rules=None):
    groups = (rules or yaml.load(RULES.read_text(), yaml.CSafeLoader))["groups"]
    return [group for group in groups if group["name"] == "gpuslice.fleet"]


def backfill_records(folder, start, end, flags=(), rules=None):
    """Adds to the folder's data what the rules for the Fleet dashboard would have recorded."""
    (folder / "records.yaml").write_text(json.dumps({"groups": fleet_records(rules)}))
    with Prometheus(folder, flags=flags) as server:
        span = f"--start={start}", f"--end={end}", f"--url={server.url}", f"--output-dir={folder}/records"
        promtool("tsdb", "create-blocks-from", "rules", *span, folder / "records.yaml")
    for block in (folder / "records").iterdir():
        block.rename(folder / "data" / block.name)


def make_blocks(folder):
    """Turn the folder's history.txt into a Prometheus's data."""
    promtool(
        "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=54h", folder / "history.txt", folder / "data"
    )


class _Service(Daemon):
    def __init__(self, program, folder, config, *flags):
        self.address = f"127.0.0.1:{free_port()}"
        (folder / f"{program}.yaml").write_text(json.dumps(config))
        command = [need(program), f"--config.file={program}.yaml", f"--web.listen-address={self.address}", *flags]
        super().__init__(command, folder / f"{program}.log", cwd=folder)
        eventually(self._ready)

    def _ready(self):
        self.assert_running()
        with suppress(urllib3.exceptions.HTTPError):
            return urllib3.request("GET", f"http://{self.address}/-/ready", retries=False).status == 200

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class _Queries:
    def call(self, path, **fields):
        url = f"{self.url}/api/v1/{path}"
        reply = urllib3.request("POST", url, body=urlencode(fields), headers=_FORM, timeout=120).json()
        assert reply["status"] == "success", (reply, fields)
        return reply["data"]

    def label_values(self, selector, label, **fields):
        url = f"{self.url}/api/v1/label/{label}/values"
        return urllib3.request("GET", url, fields={"match[]": selector, **fields}, timeout=120).json()["data"]

    def query(self, query, **fields):
        return [
            (each["metric"], float(each["value"][1])) for each in self.call("query", query=query, **fields)["result"]
        ]


class Prometheus(_Service, _Queries):
    def __init__(self, folder, jobs=(), flags=(), **config):
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "scrape_configs": list(jobs),
            **config,
        }
        storage = "--storage.tsdb.path=data", "--storage.tsdb.retention.time=20y"
        super().__init__("prometheus", folder, config, *storage, "--rules.alert.resend-delay=1s", *flags)

    @property
    def url(self):
        return f"http://{self.address}"

    def alerts(self):
        return urllib3.request("GET", f"{self.url}/api/v1/alerts").json()["data"]["alerts"]


class VictoriaMetrics(Daemon, _Queries):
    """Holds the folder's history.txt."""

    def __init__(self, folder):
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        flags = f"-httpListenAddr={address}", "-storageDataPath=victoria", "-retentionPeriod=20y"
        super().__init__([need("victoria-metrics"), *flags], folder / "victoria.log", cwd=folder)
        eventually(lambda: self._get("/health"))
        lines = (folder / "history.txt").read_text().splitlines()[:-1]
        body = "".join(f"{line}000\n" for line in lines)  # Its times are in milliseconds.
        assert urllib3.request("POST", f"{self.url}/api/v1/import/prometheus", body=body, timeout=120).status == 204
        eventually(lambda: self._stored() >= len(lines))

    def _get(self, path):
        self.assert_running()
        with suppress(urllib3.exceptions.HTTPError):
            return urllib3.request("GET", self.url + path, retries=False).data.decode()

    def _stored(self):
        self._get("/internal/force_flush")
        return sum(map(int, re.findall(r'^vm_rows{type="storage/\w+"} (\d+)', self._get("/metrics"), re.MULTILINE)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


def job(*exporters, labels=None, **options):
    targets = [exporter.url.partition("://")[2] for exporter in exporters]
    return {"job_name": "gpuslice", "static_configs": [{"targets": targets, "labels": labels or {}}], **options}


class Alertmanager(_Service):
    """Runs the shipped example, with its waits shortened and its webhooks pointed at `received`."""

    def __init__(self, folder, cluster_label="cluster"):
        received = self.received = []

        class Hook(BaseHTTPRequestHandler):
            def do_POST(self):
                received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._hook = ThreadingHTTPServer(("127.0.0.1", 0), Hook)
        threading.Thread(target=self._hook.serve_forever, daemon=True).start()
        text = ALERTMANAGER_EXAMPLE.read_text().replace("[cluster,", f"[{cluster_label},")
        config = yaml.safe_load(text.replace(":5001/", f":{self._hook.server_port}/"))
        config["route"] |= {"group_wait": "1s", "group_interval": "1s"}
        super().__init__(
            "prometheus-alertmanager", folder, config, "--storage.path=silences", "--cluster.listen-address="
        )

    def stop(self):
        super().stop()
        self._hook.shutdown()
        self._hook.server_close()
