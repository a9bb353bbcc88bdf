"""Saved models: versioned, strict JSON that holds no code and no training rows."""

import json
from os import PathLike
from typing import Any

from pydantic import ValidationError

from steadyfit.errors import InputError
from steadyfit.results.record import Record, Supplement
from steadyfit.results.storage.consistency import check_model
from steadyfit.results.storage.conversion import from_saved, supplement_of, to_saved
from steadyfit.results.storage.migration import from_version_1
from steadyfit.results.storage.schema import FORMAT, FORMAT_VERSION, SavedModel
from steadyfit.support.writing import file_name, write_atomically


def write_model(record: Record, supplement: Supplement, file: str | PathLike[str]) -> None:
    write_atomically(
        file, json.dumps(to_saved(record, supplement).model_dump(), allow_nan=False, ensure_ascii=False) + "\n"
    )


def read_model(file: str | PathLike[str]) -> tuple[Record, Supplement]:
    name = file_name(file)
    document = _read_document(name)
    version = document.get("format_version")
    if type(version) is int and version > FORMAT_VERSION:
        raise InputError(
            f"{name!r} was saved by a newer steadyfit, in format version {version}. This release reads "
            f"up to version {FORMAT_VERSION}. Upgrade steadyfit to load it."
        )
    try:
        saved = SavedModel.model_validate(from_version_1(document) if version == 1 else document)
        record = from_saved(saved)
        supplement = supplement_of(saved, record)
        check_model(record, supplement)
        return record, supplement
    except ValidationError as error:
        cause = f"its entry {'.'.join(map(str, error.errors()[0]['loc']))} is missing or not valid."
    except InputError as error:
        cause = str(error).removeprefix("The saved model is damaged: ")
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"an entry is missing or not valid ({error})."
    raise InputError(f"The saved model {name!r} is damaged: {cause}")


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
