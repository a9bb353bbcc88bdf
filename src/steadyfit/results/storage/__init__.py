"""Saved models: versioned, strict JSON that holds no code and no training rows."""

import json
from os import PathLike
from typing import Any

from steadyfit import __version__
from steadyfit.errors import InputError
from steadyfit.results.record import Record
from steadyfit.results.storage.codec import Damaged, decode, encode, entry, require
from steadyfit.results.storage.consistency import check_model
from steadyfit.support.arrays import Floats
from steadyfit.support.writing import file_name, write_atomically

FORMAT = "steadyfit-model"
FORMAT_VERSION = 1


def write_model(record: Record, tests: Floats, file: str | PathLike[str]) -> None:
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": f"steadyfit {__version__}",
        "model": encode(record, Record),
        "tests": encode(tests, Floats),
    }
    write_atomically(file, json.dumps(document, allow_nan=False, ensure_ascii=False) + "\n")


def read_model(file: str | PathLike[str]) -> tuple[Record, Floats]:
    name = file_name(file)
    document = _read_document(name)
    try:
        version = entry(document, "format_version")
        require(type(version) is int and version >= 1, "format_version")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{name!r} was saved by a newer steadyfit, in format version {version}. This release reads "
                f"up to version {FORMAT_VERSION}. Upgrade steadyfit to load it."
            )
        record = decode(entry(document, "model"), Record, "model")
        tests = decode(entry(document, "tests"), Floats, "tests")
        check_model(record, tests)
    except Damaged as error:
        raise InputError(f"The saved model {name!r} is damaged: {error}") from None
    return record, tests


def _read_document(name: str) -> dict[str, Any]:
    foreign = f"{name!r} is not a model that Fit.save wrote"
    try:
        with open(name, encoding="utf-8-sig") as stream:
            document = json.load(stream)
    except OSError as error:
        raise InputError(f"Cannot read {name!r}: {error.strerror or error}.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{foreign}, or it is damaged: it is not valid JSON.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'{foreign}: it lacks the entry "format": "{FORMAT}".')
    return document
