"""`--web.config.file`, with the keys of the Prometheus exporter toolkit."""

import re
import ssl
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

import msgspec

from gpuslice.model.errors import GpusliceError, UsageError
from gpuslice.model.quantity import parse_duration
from gpuslice.sources.documents import read_documents

_BCRYPT = re.compile(r"\$2[abxy]\$\d\d\$[./A-Za-z0-9]{53}")
_VERSIONS = {
    "TLS10": ssl.TLSVersion.TLSv1_2,
    "TLS11": ssl.TLSVersion.TLSv1_2,
    "TLS12": ssl.TLSVersion.TLSv1_2,
    "TLS13": ssl.TLSVersion.TLSv1_3,
}
_CURVES = {"CurveP256": "prime256v1", "CurveP384": "secp384r1", "CurveP521": "secp521r1", "X25519": "X25519"}
_CLIENT_AUTH = {
    "NoClientCert": ssl.CERT_NONE,
    "VerifyClientCertIfGiven": ssl.CERT_OPTIONAL,
    "RequireAndVerifyClientCert": ssl.CERT_REQUIRED,
}
_Header = Literal[
    "Content-Security-Policy",
    "X-Frame-Options",
    "X-Content-Type-Options",
    "X-XSS-Protection",
    "Strict-Transport-Security",
]


class _Strict(msgspec.Struct, forbid_unknown_fields=True):
    pass


class Tls(_Strict):
    cert: str = ""
    key: str = ""
    client_ca: str = ""
    cert_file: str = ""
    key_file: str = ""
    client_ca_file: str = ""
    client_auth_type: str = "NoClientCert"
    client_allowed_sans: list[str] = []
    min_version: Literal["TLS10", "TLS11", "TLS12", "TLS13"] = "TLS12"
    max_version: Literal["TLS12", "TLS13"] = "TLS13"
    cipher_suites: list[str] = []
    prefer_server_cipher_suites: bool = True
    curve_preferences: list[Literal["CurveP256", "CurveP384", "CurveP521", "X25519"]] = []


class Http(_Strict):
    http2: bool = True
    """It allows HTTP/2, and does not require it. We speak HTTP/1.1."""
    headers: dict[_Header, str] = {}


class RateLimit(_Strict):
    interval: str | int = 0
    burst: int = 1

    @property
    def seconds(self) -> float:
        return 0 if self.interval in (0, "0") else parse_duration(str(self.interval))


class _File(_Strict):
    tls_server_config: Tls | None = None
    http_server_config: Http | None = None
    basic_auth_users: dict[str, str] | None = None
    rate_limit: RateLimit | None = None


class WebConfig:
    def __init__(self, path: str | None) -> None:
        self.files = [Path(path)] if path else []
        try:
            documents = read_documents(path) if path else []
            if len(documents) > 1:
                raise ValueError("it has several documents; keep one")
            file = msgspec.convert(documents[0], _File) if documents else _File()
            self.users = file.basic_auth_users or {}
            self.headers = {
                str(name): " ".join(text.split()) for name, text in (file.http_server_config or Http()).headers.items()
            }
            self.rate_limit = file.rate_limit or RateLimit()
            self.request_interval = self.rate_limit.seconds
            for user, hashed in self.users.items():
                if not _BCRYPT.fullmatch(hashed):
                    raise ValueError(
                        f"the password of {user} is not a bcrypt hash; make one with `htpasswd -nBC 10 ''`"
                    )
            tls = file.tls_server_config or Tls()
            self.allowed_names = frozenset(tls.client_allowed_sans)
            self.tls = None if tls == Tls() else self._context(tls)
        except (GpusliceError, ValueError, OSError) as error:
            raise UsageError(f"bad --web.config.file {path}: {error}") from None

    def _context(self, tls: Tls) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if tls.client_auth_type not in _CLIENT_AUTH:
            raise ValueError(f"client_auth_type must be one of {', '.join(_CLIENT_AUTH)}; others verify nothing")
        context.verify_mode = _CLIENT_AUTH[tls.client_auth_type]
        verifies = context.verify_mode != ssl.CERT_NONE
        if not verifies and (tls.client_ca or tls.client_ca_file or tls.client_allowed_sans):
            raise ValueError("clients would not be checked; set client_auth_type: RequireAndVerifyClientCert")
        with ExitStack() as scratch:
            certificate, key = (self._path(tls, name, scratch) for name in ("cert", "key"))
            try:
                context.load_cert_chain(certificate, key, password="")
            except ssl.SSLError as error:
                raise ValueError(f"the certificate and key are not a PEM pair with no password ({error})") from None
            if verifies:
                context.load_verify_locations(self._path(tls, "client_ca", scratch))

        context.minimum_version, context.maximum_version = _VERSIONS[tls.min_version], _VERSIONS[tls.max_version]
        if context.minimum_version > context.maximum_version:
            raise ValueError("min_version is above max_version")
        if not tls.prefer_server_cipher_suites:
            context.options &= ~ssl.OP_CIPHER_SERVER_PREFERENCE
        if ciphers := [
            _openssl_name(name, context)
            for name in tls.cipher_suites
            if "_WITH_" in name or not _is_tls13(name, context)
        ]:
            context.set_ciphers(":".join(ciphers))
        if tls.curve_preferences:
            context.set_ecdh_curve(_CURVES[tls.curve_preferences[0]])  # Python takes only one.
        return context

    def _path(self, tls: Tls, name: str, scratch: ExitStack) -> str:
        inline, relative = getattr(tls, name), getattr(tls, f"{name}_file")
        if bool(inline) == bool(relative):
            raise ValueError(f"tls_server_config needs exactly one of {name} and {name}_file")
        if relative:
            path = self.files[0].parent / relative
            path.open("rb").close()  # ssl's own error does not say which file it missed.
            self.files.append(path)
            return str(path)
        # The root may be read-only, and a key should not touch a disk.
        folder = "/dev/shm" if Path("/dev/shm").is_dir() else None
        file = scratch.enter_context(tempfile.NamedTemporaryFile("w", dir=folder))  # noqa: SIM115
        file.write(inline)
        file.flush()
        return file.name


def _is_tls13(name: str, context: ssl.SSLContext) -> bool:
    """Those suites have the same names in OpenSSL, and cannot be switched off."""
    return any(cipher["name"] == name for cipher in context.get_ciphers())


def _openssl_name(name: str, context: ssl.SSLContext) -> str:
    words = re.sub(r"^TLS_|WITH_|CBC_|(?<=POLY1305)_SHA256", "", name).replace("AES_", "AES").replace("_", "-")
    if not any(cipher["name"] == words for cipher in context.get_ciphers()):
        raise ValueError(
            f"the cipher suite {name} is unknown or not secure; use one like TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
        )
    return words
