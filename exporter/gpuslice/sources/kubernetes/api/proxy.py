"""Which proxy kubectl would use for a cluster. Python's own rules for the variables differ from Go's."""

import ipaddress
import os
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from gpuslice.sources.kubernetes.kubeconfig.entries import Cluster

_SCHEMES = ("http", "https", "socks5", "socks5h")


def find_proxy(cluster: Cluster) -> SplitResult | None:
    server = urlsplit(cluster.url)
    if cluster.proxy_url:
        source, url = "its proxy-url", cluster.proxy_url
    else:
        source = "HTTPS_PROXY" if cluster.has_tls else "HTTP_PROXY"
        url = _variable(source)
        if not url or is_loopback(server.hostname or "") or _is_exempt(server):
            return None
        url = url if "://" in url else f"http://{url}"
    # An error must not repeat the URL, which may hold a password.
    with suppress(ValueError):
        proxy = urlsplit(url)
        if proxy.scheme in _SCHEMES and proxy.hostname and proxy.port != 0:
            return proxy
    raise ValueError(
        f"{source} is not an http://, https:// or socks5:// URL; percent-encode any / or # in its password"
    )


def without_password(proxy: SplitResult) -> str:
    return f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}"


def is_loopback(host: str) -> bool:
    return host == "localhost" or _is_in(host, "127.0.0.0/8") or _is_in(host, "::1")


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_exempt(server: SplitResult) -> bool:
    host = server.hostname or ""
    port = server.port or (443 if server.scheme == "https" else 80)
    for entry in _variable("NO_PROXY").lower().split(","):
        name = entry.strip()
        if name == "*" or _is_in(host, name):
            return True
        name = name.removesuffix(f":{port}").removeprefix("*").strip("[]")
        # A leading dot means only the names below that one.
        if name and (host == name or host.endswith(name if name.startswith(".") else f".{name}")):
            return True
    return False


def _is_in(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False
