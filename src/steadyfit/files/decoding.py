"""Bytes to text."""

import re
import warnings

from charset_normalizer import CharsetMatches, from_bytes

from steadyfit.errors import FitWarning, InputError
from steadyfit.files.request import hint

# Among all encodings, a few accented letters fit a dozen code pages equally well. GB18030 includes GBK.
_LIKELY_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]


def decode(content: bytes, encoding: str | None) -> str:
    """The file's text, with plain newlines and no byte-order mark."""
    text = _decode_as(content, encoding) if encoding else _decode_likely(content)
    if text is None or "\0" in text:
        raise InputError(
            "This is not text in a known encoding. Give a workbook or statistics file its usual extension, "
            f"unpack an archive, or name the encoding, as in {hint('encoding', 'utf-16-le')}."
        )
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff")


def _decode_as(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Usual ones are utf-8, gbk and cp1252.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} is not {encoding} text. Change or omit encoding / --encoding.") from None


def _decode_likely(content: bytes) -> str | None:
    # A table is mostly digits and punctuation, which the default threshold takes for noise.
    matches = from_bytes(content, cp_isolation=_LIKELY_ENCODINGS, threshold=10, preemptive_behaviour=False)
    # The ranking weighs how much each reading looks like prose, and so can put "€2" below its garbled form.
    # Other encodings are hardly ever valid UTF-8 by chance.
    best = next((match for match in matches if "utf_8" in match.could_be_from_charset), matches.best())
    if best is None:
        return None
    if not best.encoding.startswith("utf") and len(matches) > 1:
        _warn_of_tie(matches)
    return str(best)


def _warn_of_tie(matches: CharsetMatches) -> None:
    best, second = matches[0], matches[1]
    word = re.search(r"[^\x00-\x7f]+\w*", str(best))
    if word and (best.chaos, best.coherence) == (second.chaos, second.coherence):
        line = str(best).count("\n", 0, word.start()) + 1
        warnings.warn(
            f"The file was read as {best.encoding}, which gives {word[0][:20]!r} on line {line}. "
            f"If that is garbled, pass {hint('encoding', second.encoding)}.",
            FitWarning,
            stacklevel=2,
        )
