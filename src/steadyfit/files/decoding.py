"""Bytes to text."""

import re

from steadyfit.errors import InputError
from steadyfit.files.request import hint

# Among all encodings, a few accented letters fit a dozen code pages equally well. GB18030 includes GBK.
_LIKELY_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252"]
# The detector gets these words alone, each once, because a table's digits and repeats drown them out.
_FOREIGN_WORD = re.compile(rb"[\x80-\xff][\x000-9@-\xff]*")


def decode(content: bytes, encoding: str | None) -> str:
    """The file's text, with plain newlines and no byte-order mark."""
    if not encoding:
        import chardet

        words = b"" if content.isascii() else b" ".join(dict.fromkeys(_FOREIGN_WORD.findall(content)))
        encoding = chardet.detect(words, include_encodings=_LIKELY_ENCODINGS)["encoding"]
    advice = (
        "Give a workbook or statistics file its usual extension, unpack an archive, "
        f"or name the encoding, as in {hint('encoding', 'utf-16-le')}."
    )
    try:
        text = content.decode(encoding or "utf-8")
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Usual ones are utf-8, gbk and cp1252.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} is not {encoding} text. {advice}") from None
    if "\0" in text:
        raise InputError(f"This is not text in a known encoding. {advice}")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff")
