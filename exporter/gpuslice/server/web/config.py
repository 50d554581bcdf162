"""`--web.config.file`, with the keys of the Prometheus exporter toolkit."""

import re
import ssl
from pathlib import Path
from typing import Any, ClassVar, Literal

import msgspec

from gpuslice.model.errors import GpusliceError, UsageError
from gpuslice.model.quantity import parse_duration
from gpuslice.sources.documents import read_documents
from gpuslice.sources.pem import load_pair

_BCRYPT = re.compile(r"\$2[abxy]\$(0[4-9]|[12]\d|3[01])\$[./A-Za-z0-9]{21}[.Oeu][./A-Za-z0-9]{31}")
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
    OFF: ClassVar = {
        "basic_auth_users": "{}",
        "tls_server_config": "{}",
        "client_auth_type": "NoClientCert",
        "client_allowed_sans": "[]",
    }
    """The keys that protect the port, each with the value that switches it off in so many words."""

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
            self.needs_certificate = tls.client_auth_type == "RequireAndVerifyClientCert"
            self.waived = _waived(documents[0] if documents else {})
        except (GpusliceError, ValueError, OSError) as error:
            raise UsageError(f"bad --web.config.file {path}: {error}") from None

    @property
    def guards(self) -> set[str]:
        """The keys of `OFF` that are in force."""
        in_force = {
            "basic_auth_users": self.users,
            "tls_server_config": self.tls,
            "client_auth_type": self.tls and self.tls.verify_mode != ssl.CERT_NONE,
            "client_allowed_sans": self.allowed_names,
        }
        return {key for key, value in in_force.items() if value}

    def _context(self, tls: Tls) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if tls.client_auth_type not in _CLIENT_AUTH:
            raise ValueError(f"client_auth_type must be one of {', '.join(_CLIENT_AUTH)}; others verify nothing")
        context.verify_mode = _CLIENT_AUTH[tls.client_auth_type]
        verifies = context.verify_mode != ssl.CERT_NONE
        if not verifies and (tls.client_ca or tls.client_ca_file or tls.client_allowed_sans):
            raise ValueError("clients would not be checked; set client_auth_type: RequireAndVerifyClientCert")
        load_pair(context, self._pem(tls, "cert"), self._pem(tls, "key"))
        if verifies:
            context.load_verify_locations(cadata=self._pem(tls, "client_ca").decode("ascii", errors="ignore"))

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

    def _pem(self, tls: Tls, name: str) -> bytes:
        inline, relative = getattr(tls, name), getattr(tls, f"{name}_file")
        if bool(inline) == bool(relative):
            raise ValueError(f"tls_server_config needs exactly one of {name} and {name}_file")
        if inline:
            return str(inline).encode()
        self.files.append(self.files[0].parent / relative)
        return self.files[-1].read_bytes()


def _waived(document: dict[str, Any]) -> set[str]:
    """The keys that have their value of `OFF`, and those that fall with them."""
    tls = document.get("tls_server_config")
    waived = {"basic_auth_users"} if document.get("basic_auth_users") == {} else set()
    if tls == {}:
        waived |= {"tls_server_config", "client_auth_type", "client_allowed_sans"}
    elif tls and tls.get("client_auth_type") == "NoClientCert":
        waived |= {"client_auth_type", "client_allowed_sans"}
    elif tls and tls.get("client_allowed_sans") == []:
        waived.add("client_allowed_sans")
    return waived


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
