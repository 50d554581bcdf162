"""What a user shows the API server: headers, and perhaps a client certificate."""

import base64
import time
from pathlib import Path
from urllib.parse import quote

from urllib3 import HTTPHeaderDict

from gpuslice.model.errors import SourceError
from gpuslice.sources.kubernetes.kubeconfig.merge import Choice
from gpuslice.sources.kubernetes.kubeconfig.oidc import id_token
from gpuslice.sources.kubernetes.kubeconfig.plugin import Issued, run_plugin

_FAILURE_LIFE = 3.0
"""Each kind is read by a thread of its own. They share one failure, and do not each prompt for a sign-in."""


class Credentials:
    """Not for several threads at once."""

    def __init__(self, choice: Choice) -> None:
        self.choice = choice
        self._issued: Issued | None = None
        self._failure: SourceError | None = None
        self._failed_at = 0.0

    def forget(self) -> None:
        """The server refused what was issued, though it had not expired."""
        self._issued = None

    def current(self) -> tuple[HTTPHeaderDict, tuple[bytes, bytes]]:
        """The headers, and the certificate with its key. Files are read each time, since they rotate."""
        user = self.choice.user
        token, pair = self.written_token(), (user.certificate(), user.key())
        # As in kubectl, any credential that is written out keeps the plugin from running.
        if not (token or user.username) and (user.auth_provider or (user.plugin and not pair[0])):
            issued = self._issue()
            token = (issued.token or "").strip()
            if issued.client_certificate_data and issued.client_key_data:
                pair = issued.client_certificate_data.encode(), issued.client_key_data.encode()

        fields = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
        fields += [("Impersonate-Group", group) for group in user.as_groups]
        for key, values in user.as_user_extra.items():
            fields += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
        if token:
            fields.append(("Authorization", f"Bearer {token}"))
        elif user.username:
            login = base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
            fields.append(("Authorization", f"Basic {login}"))
        headers = HTTPHeaderDict()
        for name, value in fields:
            if not value.isprintable():
                raise ValueError("its token, or a name under `as`, holds a line break or another unprintable character")
            if value:
                headers.add(name, value.encode().decode("latin-1"))  # http.client then sends the UTF-8 bytes.
        return headers, pair

    def written_token(self) -> str:
        """The file's comes first."""
        user = self.choice.user
        if not user.token_file or (user.token and not Path(user.token_file).exists()):
            return user.token.strip()
        token = Path(user.token_file).read_text("utf-8-sig", errors="replace").strip() or user.token.strip()
        if not token:
            raise ValueError(f"its token file {user.token_file} is empty")
        return token

    def _issue(self) -> Issued:
        if self._issued and not _has_expired(self._issued):
            return self._issued
        if self._failure and time.monotonic() < self._failed_at + _FAILURE_LIFE:
            raise SourceError(str(self._failure), self._failure.reason)
        user = self.choice.user
        try:
            if user.plugin:
                self._issued = run_plugin(user.plugin, self.choice.cluster)
            else:
                self._issued = id_token(user.auth_provider.config if user.auth_provider else {}, self.choice.user_file)
        except SourceError as error:
            self._failure, self._failed_at = error, time.monotonic()
            raise
        return self._issued


def _has_expired(issued: Issued) -> bool:
    return issued.expiration_timestamp is not None and issued.expiration_timestamp.timestamp() <= time.time()
