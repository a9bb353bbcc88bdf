"""Refuse bad paths before the work starts."""

import os
from collections.abc import Mapping
from pathlib import Path

from steadyfit.errors import InputError


def check_paths(inputs: Mapping[str, Path | None], outputs: Mapping[str, Path | None]) -> None:
    """Each output must be writable, and be neither an input nor another output. Keys word the messages."""
    taken = {role: path.expanduser() for role, path in inputs.items() if path is not None}
    for path in taken.values():
        if not path.exists():
            raise InputError(f"{path}: There is no such file.")
    for option, given in outputs.items():
        if given is None:
            continue
        path = given.expanduser()
        for role, other in taken.items():
            if _is_same_file(path, other):
                raise InputError(f"{option} {path} would overwrite {role}. Choose another name.")
        if problem := _why_unwritable(path):
            raise InputError(f"{option} {path} cannot be written: {problem}.")
        taken[f"the output of {option}"] = path


def _is_same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def _why_unwritable(path: Path) -> str | None:
    folder = Path(os.path.realpath(path)).parent
    if path.is_dir():
        return "it is a folder"
    if path.exists() and not os.access(path, os.W_OK):
        return "it is read-only"
    if path.exists() and not path.is_file():
        return None  # A pipe or a device is written in place.
    if not folder.is_dir():
        return f"there is no folder {path.parent}"
    return None if os.access(folder, os.W_OK | os.X_OK) else "its folder is read-only"
