"""Asking a cluster exporter for the JSON of `usage` or `why`."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

import msgspec
import urllib3

from gpuslice.model.errors import GpusliceError, UsageError

_FIXES = {
    401: "give the user and password in the URL, as in https://USER:PASSWORD@HOST, or in GPUSLICE_SERVER",
    503: "it is starting, or cannot render; see its log",
    404: "--server must be the cluster exporter, of a version that serves /api/v1/, and not a node's",
}


def ask_exporter(url: str, route: str, query: Mapping[str, str], ca_file: str | None, timeout: float) -> dict[str, Any]:
    try:
        parsed = urllib3.util.parse_url(url)
    except urllib3.exceptions.LocationParseError:
        parsed = urllib3.util.Url()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise UsageError("--server needs a URL, such as http://localhost:19478")
    base = parsed._replace(auth=None, query=None, fragment=None).url.rstrip("/")
    headers = urllib3.make_headers(basic_auth=parsed.auth and unquote(parsed.auth), basic_auth_encoding="utf-8")
    try:
        pool = urllib3.PoolManager(ca_certs=ca_file, retries=False, timeout=timeout)
        reply = pool.request(
            "GET", f"{base}/api/v1/{route}", fields={k: v for k, v in query.items() if v}, headers=headers
        )
    except urllib3.exceptions.SSLError as error:
        raise GpusliceError(f"TLS with {base} failed ({error}); give its CA with --server-ca-file") from None
    except urllib3.exceptions.HTTPError as error:
        cause = error.__cause__ or error
        raise GpusliceError(f"cannot reach the exporter at {base} ({cause}); check --server") from None
    try:
        found = msgspec.json.decode(reply.data, type=dict[str, Any])
    except msgspec.DecodeError:
        found = {}
    if reply.status != 200 or "pods" not in found:
        why = found.get("error") or _FIXES.get(reply.status, _FIXES[404])
        raise GpusliceError(f"the exporter at {base} gave no answer (HTTP {reply.status}): {why}")
    return found
