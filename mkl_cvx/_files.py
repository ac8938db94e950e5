"""Atomic file writes."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]

_ACCESS_LIST = "system.posix_acl_access"


def check_writable(path: PathLike) -> Path:
    """Resolve a path, requiring that a file can stand there."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist; create it first.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is a folder or a device; give a file name.")
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of ``path`` only once it is complete.

    A file that is replaced keeps its permissions, and its draft is private until then.
    """
    target = check_writable(path)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    mode = 0o600 & target.stat().st_mode if target.exists() else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            _copy_permissions(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as file:
        file.write(text.encode())


def _copy_permissions(target: Path, draft: Path) -> None:
    """Give the draft the target's owner, group, access list and mode, as far as we may."""
    old = target.stat()
    mode = stat.S_IMODE(old.st_mode)
    if hasattr(os, "chown"):
        for owner in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, *owner)
    if hasattr(os, "setxattr"):
        with suppress(OSError):  # the folder may have handed down a list of its own
            os.removexattr(draft, _ACCESS_LIST)
    if draft.stat().st_gid != old.st_gid:  # another group gets no more than everyone had
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    elif hasattr(os, "setxattr"):
        with suppress(OSError):
            os.setxattr(draft, _ACCESS_LIST, os.getxattr(target, _ACCESS_LIST))
    with suppress(PermissionError):  # some file systems have no modes
        draft.chmod(mode)
