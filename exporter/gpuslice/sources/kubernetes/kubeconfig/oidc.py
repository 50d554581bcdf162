"""The `oidc` auth-provider, which is the only one that kubectl still has."""

import base64
import json
import logging
import os
import re
import shutil
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

import urllib3

from gpuslice.model.errors import Reason, SourceError
from gpuslice.sources.kubernetes.api.transport import make_pool
from gpuslice.sources.kubernetes.kubeconfig.entries import Cluster
from gpuslice.sources.kubernetes.kubeconfig.plugin import Issued

log = logging.getLogger(__name__)

_MARGIN = 10
_TIMEOUT = 30


def id_token(config: dict[str, str], file: Path | None) -> Issued:
    """The kubeconfig's token, or a renewed one if that has expired. `config` is brought up to date."""
    if _expiry(config.get("id-token", "")) < time.time() + _MARGIN:
        renewed = _renew(config)
        if file:
            _save(file, config, renewed)
        config.update(renewed)
    token = config["id-token"]
    return Issued(token=token, expiration_timestamp=datetime.fromtimestamp(_expiry(token), UTC))


def _expiry(token: str) -> float:
    try:
        return float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    except (IndexError, KeyError, TypeError, ValueError):
        return 0


def _renew(config: dict[str, str]) -> dict[str, str]:
    for key in ("refresh-token", "idp-issuer-url", "client-id"):
        if not config.get(key):
            raise _failure(f"it has no {key}")
    client, secret = config["client-id"], config.get("client-secret", "")
    form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"], "client_id": client}
    headers = urllib3.make_headers(basic_auth=f"{quote_plus(client)}:{quote_plus(secret)}") if secret else {}
    issuer = config["idp-issuer-url"].rstrip("/")
    try:
        endpoint = _ask(config, "GET", f"{issuer}/.well-known/openid-configuration")["token_endpoint"]
        reply = _ask(config, "POST", endpoint, fields=form, headers=headers, encode_multipart=False)
        return {"id-token": reply["id_token"], "refresh-token": reply.get("refresh_token") or config["refresh-token"]}
    except (KeyError, TypeError, json.JSONDecodeError):
        raise _failure(f"{issuer} gave no id_token") from None
    except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
        raise _failure(f"asking {issuer} failed ({error})") from None


def _ask(config: dict[str, str], method: str, url: str, **options: Any) -> Any:
    server = Cluster(
        server=url,
        certificate_authority=config.get("idp-certificate-authority", ""),
        certificate_authority_data=config.get("idp-certificate-authority-data", ""),
    )
    with make_pool(server) as pool:
        reply = pool.request(method, url, timeout=_TIMEOUT, retries=False, **options)
    if reply.status != 200:
        raise _failure(f"{url} answered {reply.status}")
    return reply.json()


def _save(file: Path, old: dict[str, str], new: dict[str, str]) -> None:
    """Many issuers take a refresh token only once, so kubectl would be signed out unless it gets the new one."""
    try:
        file = file.resolve()
        text = file.read_bytes()
        # Only the two values change, so the file keeps its comments and layout.
        for key in filter(old.get, new):
            entry = rf"""({key}["']?\s*:\s*["']?){re.escape(old[key])}(?=[\s"',}}]|$)"""
            text = re.sub(entry.encode(), rb"\g<1>" + new[key].replace("\\", "\\\\").encode(), text)
        descriptor, draft = tempfile.mkstemp(dir=file.parent)
        with os.fdopen(descriptor, "wb") as output:
            output.write(text)
        shutil.copymode(file, draft)
        Path(draft).replace(file)
    except OSError as error:
        log.warning(
            "cannot save the renewed OIDC token in %s (%s); kubectl may ask you to sign in", file, error.strerror
        )


def _failure(problem: str) -> SourceError:
    message = f"the kubeconfig's OIDC token has expired, and cannot be renewed: {problem}; sign in again"
    return SourceError(message, Reason.UNAUTHORIZED)
