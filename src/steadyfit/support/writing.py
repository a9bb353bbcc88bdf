"""Write a file completely or not at all."""

import contextlib
import errno
import os
import stat
import uuid
from os import PathLike

from steadyfit.errors import InputError


def file_name(path: str | PathLike[str]) -> str:
    """The path as text, with `~` expanded."""
    if not isinstance(path, str | PathLike) or not os.fspath(path) or "\0" in os.fsdecode(path):
        raise InputError(f"Expected the path of a file, not {path!r}.")
    return os.path.expanduser(os.fsdecode(path))


def write_atomically(path: str | PathLike[str], content: str | bytes) -> None:
    """Text is written as UTF-8. After a failure or Ctrl-C, an earlier file is as it was."""
    name = file_name(path)
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    try:
        if name.endswith(("/", os.sep)) or (os.path.exists(name) and not os.path.isfile(name)):
            # A pipe or a device must not be replaced, and a folder gets the system's own error.
            with open(name, "wb") as stream:
                stream.write(data)
        else:
            _replace(os.path.realpath(name), data)
    except OSError as error:
        cause = "its folder does not exist" if error.errno == errno.ENOENT else error.strerror or error
        raise InputError(f"Cannot write {name!r}: {cause}.") from None


def _replace(target: str, data: bytes) -> None:
    exists = os.path.exists(target)
    # Renaming needs only the folder's permission, so it would overwrite a read-only file.
    if exists and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    draft = os.path.join(os.path.dirname(target), f".{uuid.uuid4().hex}.tmp")
    try:
        with open(draft, "xb") as stream:
            if exists:
                os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)
