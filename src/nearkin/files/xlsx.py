"""Look up what calamine doesn't tell about an xlsx file: its cells' number formats, and how far a sheet reaches."""

import functools
import re
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

from nearkin.messages import NearkinError

_SMALL, _SPARSEST = 10**6, 100  # a sheet of more than this many cells must fill one in so many
_BUILT_IN = {"9": "0%", "10": "0.00%"}
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]|;.*')
_FILLED = rb' r="([A-Z]{%d,3})(\d+)"[^>/]*>'  # the address of a cell with content, from so many letters on


def formatted_cells(name: str, archive: ZipFile, title: str) -> Iterator[tuple[int, int, str]]:
    """Yield the column and row, from 0, and the format of each cell that is shown as "%" or padded, as by "000-00".

    A sheet that is nearly empty is refused, since calamine would allocate all its cells.
    """
    xml = archive.read(_sheet_path(archive, title))
    _check_extent(name, xml)
    if formats := _formats(archive):
        styled = rb'c (?=[^>]*\bs="(%b)")[^>]*\br="([A-Z]+)(\d+)"[^>/]*>' % b"|".join(formats)
        for style, letters, row in re.findall(styled, xml):
            yield _column(letters) - 1, int(row) - 1, formats[style]


def _elements(archive: ZipFile, part: str, path: str) -> list[dict[str, str]]:
    """Return the attributes of some elements in a part, without their namespaces."""
    roots = (ElementTree.fromstring(archive.read(each)) for each in archive.namelist() if each.lower() == part)
    found = (element for root in roots for element in root.iterfind(path))
    return [{key.rpartition("}")[2]: value for key, value in element.items()} for element in found]


def _sheet_path(archive: ZipFile, title: str) -> str:
    links = {sheet["name"]: sheet["id"] for sheet in _elements(archive, "xl/workbook.xml", "{*}sheets/*")}
    targets = {link["Id"]: link["Target"] for link in _elements(archive, "xl/_rels/workbook.xml.rels", "*")}
    path = "xl/" + targets[links[title]].removeprefix("/").removeprefix("xl/")
    return {each.lower(): each for each in archive.namelist()}[path.lower()]


def _formats(archive: ZipFile) -> dict[bytes, str]:
    """Return the formats that change what a number means, by the number of their style."""
    own = {form["numFmtId"]: form["formatCode"] for form in _elements(archive, "xl/styles.xml", "{*}numFmts/*")}
    codes, formats = _BUILT_IN | own, {}
    for number, style in enumerate(_elements(archive, "xl/styles.xml", "{*}cellXfs/*")):
        code = codes.get(style.get("numFmtId", ""), "")
        if "%" in _LITERALS.sub("", code):
            formats[b"%d" % number] = "%"
        elif padded := re.fullmatch(r"(0[-0\\]*0)(;@)?", code):
            formats[b"%d" % number] = padded[1].replace("\\", "")
    return formats


def _check_extent(name: str, xml: bytes) -> None:
    if not (last := re.match(rb"(?s).*" + _FILLED % 1, xml)):
        return
    beyond_z = dict(re.findall(_FILLED % 2, xml))
    widest = max([last[1], *beyond_z], key=_column)
    width, height, filled = max(_column(widest), 26), int(last[2]), xml.count(b"c>")
    if width * height > max(_SMALL, _SPARSEST * filled):
        stray = widest + beyond_z[widest] if width**2 > filled and widest in beyond_z else last[1] + last[2]
        raise NearkinError(f"{name} has a stray cell in {stray.decode()}, far from the rest. Clear it.")


@functools.cache
def _column(letters: bytes) -> int:
    return functools.reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
