"""Connections to a cluster, with its TLS settings and through its proxy."""

import ssl
from typing import Any
from urllib.parse import unquote

import urllib3

from gpuslice.sources.kubernetes.api.proxy import find_proxy, without_password
from gpuslice.sources.kubernetes.kubeconfig.entries import Cluster
from gpuslice.sources.pem import load_pair

NO_PAIR = (b"", b"")


def make_pool(cluster: Cluster, pair: tuple[bytes, bytes] = NO_PAIR) -> urllib3.PoolManager:
    """`pair` is a client certificate and its key."""
    options: dict[str, Any] = {"maxsize": 8}
    if cluster.has_tls:
        options["ssl_context"] = _tls(cluster, pair)
        options["cert_reqs"] = options["ssl_context"].verify_mode
        options["server_hostname"] = cluster.tls_server_name or None
    proxy = find_proxy(cluster)
    if proxy is None:
        return urllib3.PoolManager(**options)
    url, user, password = without_password(proxy), unquote(proxy.username or ""), unquote(proxy.password or "")
    if proxy.scheme.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # Go leaves the server's name to the proxy to look up, which urllib3 calls socks5h.
        return SOCKSProxyManager(url.replace("socks5:", "socks5h:"), user or None, password or None, **options)
    if proxy.scheme == "https":
        options["proxy_ssl_context"] = _tls(cluster, pair)
    login = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}".encode().decode("latin-1")) if user else {}
    return urllib3.ProxyManager(url, proxy_headers=login, **options)


def _tls(cluster: Cluster, pair: tuple[bytes, bytes]) -> ssl.SSLContext:
    # From Python 3.13 the default context is strict, and refuses older clusters' authorities, which lack a key usage.
    # This one verifies the chain and the name. Like Go, it also trusts an authority that is not a root.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    if cluster.insecure_skip_tls_verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # It would warn at every request.
    elif authority := cluster.authority():
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
        except (ssl.SSLError, ValueError):
            raise ValueError("its certificate authority is not a PEM certificate; copy it again") from None
    else:
        context.load_default_certs()
    if pair[0]:
        load_pair(context, *pair)
    return context
