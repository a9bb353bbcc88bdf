"""One spelling for texts that look the same."""

import unicodedata

_NO_BREAK_SPACES = str.maketrans("\u00a0\u2007\u202f", "   ")


def usual_spelling(text: str) -> str:
    """Web pages bring no-break spaces, and macOS may store an accent apart from its letter."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_NO_BREAK_SPACES)
