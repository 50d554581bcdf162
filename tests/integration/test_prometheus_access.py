"""Reaching Prometheus: TLS and a password on a real one, and the ways in which a server in front of it can fail."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import bcrypt
import pytest

from gpuslice.model.errors import GpusliceError, UsageError
from tests.support.certificates import Authority
from tests.support.exporters import run
from tests.support.in_process import answer
from tests.support.processes import Daemon, free_port
from tests.support.programs import need
from tests.support.waiting import eventually

EMPTY = {"status": "success", "data": {"resultType": "matrix", "result": []}}


def failure(url, *flags):
    with pytest.raises(GpusliceError) as raised:
        answer("report", "--prometheus", url, "--range", "10m", *flags)
    return str(raised.value)


@contextmanager
def serving(status, body, **headers):
    """With no status, it never answers. Yields its URL and the requests' headers."""
    seen, stop = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            seen.append(self.headers)
            if status is None:
                stop.wait()
                return
            data = (body if isinstance(body, str) else json.dumps(body)).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(data), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            stop.set()
            server.shutdown()


def test_tls_and_a_password(tmp_path):
    authority, address = Authority(tmp_path), f"127.0.0.1:{free_port()}"
    certificate, key = authority.issue("prometheus")
    web = {
        "tls_server_config": {"cert_file": str(certificate), "key_file": str(key)},
        "basic_auth_users": {"reader": bcrypt.hashpw("pä:ss".encode(), bcrypt.gensalt(4)).decode()},
    }
    (tmp_path / "web.yaml").write_text(json.dumps(web))
    (tmp_path / "prometheus.yml").write_text("{}")
    (tmp_path / "password").write_text("\ufeffpä:ss\r\n")
    command = [need("prometheus"), "--web.config.file=web.yaml", f"--web.listen-address={address}"]
    server, url, trust = (
        Daemon(command, tmp_path / "log", cwd=tmp_path),
        f"https://{address}",
        ("--prometheus-ca-file", authority.certificate),
    )
    try:
        login = "--prometheus-user", "reader", "--prometheus-password-file", tmp_path / "password"
        eventually(lambda: "has no gpuslice series" in failure(url, *trust, *login))
        assert "pass --prometheus-ca-file" in failure(url, *login)
        assert "refused us (HTTP 401" in failure(url, *trust)
        assert "has no gpuslice series" in failure(f"https://reader:p%C3%A4%3Ass@{address}", *trust)
        refused = failure(f"https://reader:secret@{address}", *trust)
        assert "refused us" in refused and "secret" not in refused
    finally:
        server.stop()


def test_the_token_and_the_tenant_are_sent(tmp_path):
    (tmp_path / "token").write_text("abc\n")
    with serving(200, EMPTY) as (url, seen):
        failure(
            url,
            "--prometheus-token-file",
            tmp_path / "token",
            "--prometheus-tenant",
            "gpu",
            "--prometheus-header",
            "A=b=c",
        )
    assert {(each["Authorization"], each["X-Scope-OrgID"], each["A"]) for each in seen} == {
        ("Bearer abc", "gpu", "b=c")
    }


@pytest.mark.parametrize(
    ("status", "body", "headers", "message"),
    [
        (200, {**EMPTY, "warnings": ["store a is down"]}, {}, "answered only in part (store a is down)"),
        (200, {**EMPTY, "isPartial": True}, {}, "answered only in part"),
        (200, '{"status": "succ', {"Content-Length": 900}, "broke off its answer"),
        (200, "<html>Sign in</html>", {}, "did not answer as Prometheus does"),
        (302, "", {"Location": "/login?next=x"}, "redirects to /login;"),
        (401, "no org id", {}, "refused us (HTTP 401: no org id)"),
        (500, {"status": "error", "error": "disk"}, {}, "failed (HTTP 500: disk)"),
        (503, {"status": "error", "error": "query timed out"}, {}, "timed out on a query"),
        (None, "", {}, "did not answer within"),
    ],
)
def test_each_failure_is_named(status, body, headers, message):
    with serving(status, body, **headers) as (url, _):
        assert message in failure(url, "--prometheus-timeout", "1m" if status else "100ms")


def test_nothing_is_printed_when_the_server_is_gone():
    with serving(200, EMPTY) as (url, _):
        pass
    done = run("report", "--prometheus", url, expect=1)
    assert not done.stdout and f"cannot reach {url} (Connection refused)" in done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--prometheus", "nowhere"), "must be a URL"),
        (("--end", "2026-01-01"), "not a time with its zone"),
        (("--prometheus-user", "me"), "go together"),
        (("--prometheus-token-file", "/dev/null"), "the secret alone"),
        (("--prometheus-ca-file", "/dev/null"), "cannot read a PEM certificate"),
    ],
)
def test_bad_flags_are_refused_before_any_request(flags, message):
    with serving(200, EMPTY) as (url, seen), pytest.raises(UsageError, match=message):
        answer("report", "--prometheus", url, *flags)
    assert not seen
