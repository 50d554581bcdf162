"""Certificates and keys that are given as text. The ssl module loads a pair only from files."""

import ssl
import tempfile
from pathlib import Path


def load_pair(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    # The root may be read-only, and a key should not touch a disk.
    memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    with tempfile.TemporaryDirectory(dir=memory) as folder:
        paths = Path(folder, "certificate"), Path(folder, "key")
        paths[0].write_bytes(certificate)
        paths[1].write_bytes(key)
        try:
            context.load_cert_chain(*paths, password="")
        except ssl.SSLError as error:
            raise ValueError(f"the certificate and key are not a PEM pair with no password ({error})") from None
