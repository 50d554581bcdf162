"""Finding a cluster, and reading from its API server."""

import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import urllib3
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import ConfigException, load_incluster_config, load_kube_config

from gpuslice import __version__
from gpuslice.model.errors import GpusliceError, Reason, SourceError
from gpuslice.sources.documents import read_documents

_HEAD = 2048
_MAX_KUBECONFIG = 16 * 2**20


class ApiError(SourceError):
    """The API server answered, and refused."""

    def __init__(self, message: str, reason: Reason, status: int, retry_after: float = 0) -> None:
        super().__init__(message, reason)
        self.status = status
        self.retry_after = retry_after


@dataclass(frozen=True, slots=True)
class Target:
    """Where the credentials are. With no files, they are the pod's service account."""

    files: tuple[str, ...] = ()
    context: str | None = None

    @property
    def namespace(self) -> str:
        """The context's, as kubectl takes it. Where files disagree, the first counts."""
        configs = [each for path in self.files for each in read_documents(path, _MAX_KUBECONFIG)]
        name = self.context or next(filter(None, (each.get("current-context") for each in configs)), None)
        contexts = (context for each in configs for context in each.get("contexts") or () if context["name"] == name)
        namespaces = ((each.get("context") or {}).get("namespace") for each in contexts)
        return str(next(namespaces, None) or "default")

    def __str__(self) -> str:
        return f"kubeconfig {os.pathsep.join(self.files)}" if self.files else "the pod's service account"


def find_cluster(kubeconfig: str | None, context: str | None) -> Target | None:
    """The cluster that the flags or the environment name. An empty kubeconfig means none."""
    if kubeconfig is not None:
        files = [kubeconfig] if kubeconfig else []
    elif os.environ.get("KUBECONFIG"):
        named = [path for path in os.environ["KUBECONFIG"].split(os.pathsep) if path]
        files = [path for path in named if Path(path).expanduser().exists()] or named
    elif os.environ.get("KUBERNETES_SERVICE_HOST"):
        return Target()
    else:
        default = Path("~/.kube/config").expanduser()
        files = [str(default)] if default.exists() else []
    try:
        files = [path for path in files if read_documents(path, _MAX_KUBECONFIG)]
    except GpusliceError as error:
        raise GpusliceError(f"bad kubeconfig (from --kubeconfig or KUBECONFIG): {error}") from None
    return Target(tuple(files), context) if files else None


class Connection:
    """Sends GET requests only. After any failure it loads its credentials again, since they may have rotated."""

    def __init__(self, target: Target, timeout: float) -> None:
        self.timeout = timeout
        self.target = target
        self._lock = threading.Lock()
        self._reload = False
        self._configuration, self._pool = self._load()

    @property
    def host(self) -> str:
        return str(self._configuration.host).rstrip("/")

    def get(self, path: str, query: Mapping[str, Any]) -> bytes:
        return self.begin(path, query)[1]()

    def begin(self, path: str, query: Mapping[str, Any]) -> tuple[bytes, Callable[[], bytes]]:
        """The first bytes of a reply, and a function that reads on and gives the whole."""
        with self._errors():
            # Compression costs more than it saves on loopback.
            local = urlsplit(self.host).hostname in ("127.0.0.1", "::1", "localhost")
            response = self._request(path, query, {} if local else {"Accept-Encoding": "gzip"})
            head = response.read(_HEAD, decode_content=True)

        def finish() -> bytes:
            with self._errors():
                return b"".join([head, *iter(lambda: response.read(2**20, decode_content=True), b"")])

        return head, finish

    @contextmanager
    def stream(self, path: str, query: Mapping[str, Any], silence: float) -> Iterator[Iterator[bytes]]:
        """The lines of a long reply. Reading raises a timeout after `silence` seconds with no data."""
        with self._errors():
            response = self._request(path, query, {})
            try:
                if sock := getattr(response.connection, "sock", None):
                    sock.settimeout(silence)
                yield _lines(response)
            finally:
                response.close()
                response.release_conn()

    def _load(self) -> tuple[Any, urllib3.PoolManager]:
        configuration = Configuration()
        try:
            if self.target.files:
                files = os.pathsep.join(self.target.files)
                load_kube_config(files, self.target.context, configuration, persist_config=False)
            else:
                load_incluster_config(configuration)
            configuration.connection_pool_maxsize = 8
            if not configuration.verify_ssl:  # The user chose that, and urllib3 would warn at every request.
                urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
            return configuration, RESTClientObject(configuration).pool_manager
        except UnicodeDecodeError:
            raise SourceError(f"cannot use {self.target}: save it again as UTF-8") from None
        except Exception as error:  # The loader lets through whatever a wrongly shaped file makes it raise.
            cause = str(error) if isinstance(error, ConfigException | OSError) else "it is not shaped like a kubeconfig"
            fix = "check --kubeconfig and --context" if self.target.files else "mount its token in the pod"
            raise SourceError(f"cannot use {self.target}: {' '.join(cause.split())}; {fix}") from None

    def _request(self, path: str, query: Mapping[str, Any], headers: Mapping[str, str]) -> urllib3.BaseHTTPResponse:
        with self._lock:
            if self._reload:
                self._pool.clear()
                self._configuration, self._pool = self._load()
                self._reload = False
            token = self._configuration.get_api_key_with_prefix("BearerToken")
        headers = {**headers, "Accept": "application/json", "User-Agent": f"gpuslice/{__version__}"}
        if token:
            headers["Authorization"] = token.strip()
        response = self._pool.request(
            "GET",
            f"{self.host}{path}?{urlencode(query)}",
            headers=headers,
            timeout=self.timeout,
            retries=False,
            preload_content=False,
        )
        if response.status != 200:
            body = response.read(4096)
            response.close()
            response.release_conn()
            wait = response.headers.get("Retry-After", "")
            raise self.refusal(response.status, _status_message(body), path, int(wait) if wait.isdecimal() else 0)
        return response

    def refusal(self, status: int, said: str, path: str, retry_after: float = 0) -> ApiError:
        kind = path.rpartition("/")[2]
        reason, advice = {
            401: (Reason.UNAUTHORIZED, f"the credentials of {self.target} are expired or revoked; renew them"),
            403: (Reason.FORBIDDEN, f"grant this account list and watch on {kind} with a ClusterRole"),
            404: (Reason.NOT_SERVED, f"{path} is not served"),
            429: (Reason.RATE_LIMITED, "it is overloaded; try again, or give this account a FlowSchema"),
        }.get(status, (Reason.ERROR, "see the API server's log"))
        return ApiError(
            f"the API server at {self.host} answered {status} ({said}): {advice}", reason, status, retry_after
        )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            self._reload |= error.status in (401, 403)
            raise
        except (urllib3.exceptions.HTTPError, OSError, ConfigException) as error:
            self._reload = True
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> SourceError:
        server = f"the API server at {self.host}"
        if isinstance(error, urllib3.exceptions.SSLError):
            fix = f"check that the certificates of {self.target} are right and not expired"
            return SourceError(f"TLS to {server} failed ({error}); {fix}", Reason.UNAUTHORIZED)
        refused = isinstance(error, urllib3.exceptions.NewConnectionError)  # a subclass of the timeout
        if isinstance(error, urllib3.exceptions.TimeoutError) and not refused:
            return SourceError(f"{server} does not answer; check its health, or raise --api-timeout", Reason.TIMEOUT)
        cause = getattr(error.__cause__, "strerror", None) or str(error)
        fix = f"check that it runs and that {self.target} names it"
        return SourceError(f"cannot reach {server} ({cause}); {fix}", Reason.UNREACHABLE)


def _lines(response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    rest = b""
    while chunk := response.read1(2**16):
        *lines, rest = (rest + chunk).split(b"\n")
        yield from filter(None, lines)


def _status_message(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return " ".join(body.decode(errors="replace").split())[:200]
