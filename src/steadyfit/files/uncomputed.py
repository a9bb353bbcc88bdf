"""Find a workbook's formulas that have no result, which spreadsheet readers report as 0 or as empty."""

import re
import zipfile
from pathlib import Path
from xml.etree.ElementTree import fromstring


def uncomputed_formulas(path: Path, title: str) -> list[tuple[str, int, int]]:
    """Each such cell's address, line and column from 0."""
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        book, links = (fromstring(archive.read(f"xl/{part}")) for part in ("workbook.xml", "_rels/workbook.xml.rels"))
        tab = next(tab for tab in book.iterfind(".//{*}sheet") if tab.get("name") == title)
        link_id = next(value for key, value in tab.items() if key.endswith("}id"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == link_id)
        sheet = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    # Programs that write formulas without computing them store 0, and ask for a calculation on opening.
    awaits_calculation = any(part.get("fullCalcOnLoad") in ("1", "true") for part in book.iterfind("{*}calcPr"))
    found = []
    for cell in fromstring(sheet).iterfind(".//{*}c[{*}f]") if re.search(rb"[<:]f[ >/]", sheet) else ():
        result = cell.findtext("{*}v")
        is_absent = not result and (result is None or cell.get("t") != "str")
        if is_absent or (awaits_calculation and result == "0"):
            address = cell.attrib["r"]
            letters = address.rstrip("0123456789")
            column = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1]))
            found.append((address, int(address[len(letters) :]), column - 1))
    return found
