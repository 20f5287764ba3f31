"""Downloads that are verified before they take their final name."""

import hashlib
import ssl
import uuid
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

from ..errors import InputError

_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class RemoteFile:
    """A published file, pinned by its size in bytes and its SHA-256."""

    name: str
    url: str
    size: int
    sha256: str

    def is_at(self, path: Path) -> bool:
        """Whether `path` holds exactly this file."""
        if path.stat().st_size != self.size:
            return False
        return hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256


@dataclass(frozen=True)
class GitHubFolder:
    """A folder of a GitHub repository at one commit."""

    repository: str
    commit: str
    path: str

    def file(self, name: str, size: int, sha256: str) -> RemoteFile:
        path = quote(f"{self.repository}/{self.commit}/{self.path}/{name}")
        return RemoteFile(name, f"https://raw.githubusercontent.com/{path}", size, sha256)


def download(file: RemoteFile, folder: Path) -> None:
    """Put `file` in `folder`, whole or not at all."""
    target = folder / file.name
    partial = folder / f".{file.name}.{uuid.uuid4().hex}.part"
    try:
        context = ssl.create_default_context()
        with urlopen(file.url, timeout=_TIMEOUT_SECONDS, context=context) as response:
            content = response.read(file.size + 1)
        if hashlib.sha256(content).hexdigest() != file.sha256:
            raise OSError("what arrived has the wrong SHA-256 checksum")
        folder.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except (OSError, HTTPException) as error:
        if isinstance(error, HTTPError):
            error.close()
        raise InputError(
            f"could not download {file.name} ({error}). "
            f"Get it from {file.url} and save it as {target}"
        ) from None
