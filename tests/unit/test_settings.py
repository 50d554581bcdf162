"""Flags, variables and the config file."""

import socket

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.main import get_command

from gpuslice.cli.main import app
from gpuslice.model.errors import UsageError
from tests.support.exporters import run

ROOT = get_command(app)


def parse(path, *flags):
    parent = ROOT.make_context("gpuslice", ["node"])
    return ROOT.commands["node"].make_context("node", ["--config", str(path), *flags], parent=parent).params


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "config.yaml").write_text(text, encoding)
        return tmp_path / "config.yaml"

    return write


def test_flags_beat_variables_which_beat_the_file(config, monkeypatch):
    path = config("interval: 1s\nprobe-interval: 1s\nprobe-settle: 1s\nnode-name: from-file\n")
    for name, value in {"GPUSLICE_INTERVAL": "2s", "GPUSLICE_PROBE_INTERVAL": "2s", "NODE_NAME": "from-env"}.items():
        monkeypatch.setenv(name, value)
    chosen = parse(path, "--interval", "3s")
    names = ("interval", "probe_interval", "probe_settle", "probe_timeout", "node_name")
    assert [chosen[name] for name in names] == [3, 2, 1, 10, "from-env"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("probe: off\nweb.listen-address: ':1'\nextra-resource: [a.io/b]\n", "utf-8"),
        ("probe: 'off'\r\nweb:\r\n  listen_address: ':1'\r\nextraResource: a.io/b\r\nseed: 3\r\n", "utf-16"),
        ('{"probe": "off", "web.listen-address": ":1", "extra-resource": ["a.io/b"]}', "utf-8-sig"),
    ],
)
def test_spellings_of_one_config(config, text, encoding):
    chosen = parse(config(text, encoding))
    assert (chosen["probe"], chosen["web_listen_address"], list(chosen["extra_resource"])) == ("off", ":1", ["a.io/b"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("intervall: 5s", "unknown key 'intervall'; did you mean 'interval'?"),
        ("interval: 5", "bad value for 'interval'"),
        ("interval: [5s]", "one plain value"),
        ("probe: sometimes", "bad value for 'probe'"),
        ("interval: 5s\ninterval: 6s", "repeats the key"),
        ("node-name: a\nnode_name: b", "set twice"),
        ("- interval", "one mapping"),
        ("interval: '5s", "invalid or truncated YAML"),
        ("#" * 2**21, "larger than the limit of 1 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_config_names_the_cause(config, text, cause):
    error = run("node", "--web.listen-address", "127.0.0.1:0", "--config", config(text), expect=2).stderr
    assert cause in error and "config.yaml" in error and error.count("\n") == 1


KEYS = st.sampled_from(["interval", "probe", "disable", "web", "listen-address", "probe-max-workers", "probe-min-free"])
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(["5s", "off", "nvml"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS | st.integers(), inner, max_size=3),
)


@settings(max_examples=300)
@given(st.dictionaries(KEYS, VALUES, max_size=3) | VALUES)
def test_any_config_gives_settings_or_a_message(config, document):
    try:
        chosen, message = parse(config(yaml.safe_dump(document))), ""
    except UsageError as error:
        chosen, message = None, str(error)
    assert chosen["interval"] > 0 and chosen["probe_max_workers"] >= 0 if chosen else "config.yaml" in message


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--interval", "0s"], "above zero"),
        (["--web.listen-address", "19477"], "HOST:PORT"),
        (["--extra-resource", "gpu"], "example.com/gpu"),
        (["--probe-min-free", "2GB"], "4Gi"),
        (["--nodename", "x"], "--node-name"),
    ],
)
def test_a_bad_flag_exits_2(flags, cause):
    assert cause in run("node", "--web.listen-address", "127.0.0.1:0", *flags, expect=2).stderr


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        error = run("demo", "--web.listen-address", f"127.0.0.1:{taken.getsockname()[1]}", expect=1).stderr
    assert "already in use" in error and "--web.listen-address" in error


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("clusters: [", "invalid or truncated YAML"),
        ("just words", "--kubeconfig"),
        ("apiVersion: v1\nkind: Config\nclusters: []\n", "--context"),
    ],
)
@pytest.mark.parametrize("command", [["usage"], ["node", "--web.listen-address", "127.0.0.1:0"]], ids=["usage", "node"])
def test_a_bad_kubeconfig(config, tmp_path, command, text, cause):
    path = config(text) if text else tmp_path / "config.yaml"
    error = run(*command, "--kubeconfig", path, expect=1).stderr
    assert cause in error and "config.yaml" in error and error.count("\n") == 1
