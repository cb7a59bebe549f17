"""Get the cells of a workbook's sheets, as the text that they show and with all digits of their numbers."""

import datetime as dt
import io
import re
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import openpyxl
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from nearkin.files.dates import in_hours
from nearkin.messages import NearkinError

Columns: TypeAlias = dict[int, dict[int, str]]  # the filled cells, by column and row from 1
Merged: TypeAlias = list[Any]  # the left, top, right and bottom of each range

_DAMAGE = CalamineError, zipfile.BadZipFile, zlib.error, OSError, SyntaxError, LookupError, TypeError, ValueError
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]|;.*')


class Number(str):
    """The text of a stored number. Unlike typed text, it is known to have a decimal point."""


class Sheet(NamedTuple):
    """A sheet that isn't read yet."""

    visible: bool
    load: Callable[[], tuple[Columns, Merged]]


@contextmanager
def opened_sheets(name: str, data: bytes) -> Iterator[dict[str, Sheet]]:
    """Yield the sheets by name. Only openpyxl tells number formats, and only calamine reads xls, xlsb and ods."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of features that it couldn't write again
            sheets = {}
            with suppress(*_DAMAGE):
                book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
                sheets = {
                    each.title: Sheet(each.sheet_state == "visible", partial(_xlsx, each)) for each in book.worksheets
                }
            if not sheets:
                other = CalamineWorkbook.from_filelike(io.BytesIO(data))
                for each in other.sheets_metadata:
                    sheets[each.name] = Sheet(
                        each.visible == SheetVisibleEnum.Visible, partial(_other, other, each.name)
                    )
            yield sheets
    except NearkinError:
        raise
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise NearkinError(f"{name} is no workbook, or it is damaged or has a password: {cause}.") from None


def _xlsx(sheet: Any) -> tuple[Columns, Merged]:
    columns: Columns = defaultdict(dict)
    sheet.reset_dimensions()  # which a stray cell inflates, and some programs get wrong
    for row in sheet.iter_rows():
        for cell in row:
            if cell.value is not None and cell.data_type != "e" and (text := _shown(cell.value, cell.number_format)):
                columns[cell.column][cell.row] = text
    with sheet._get_source() as xml:  # openpyxl lists the merged ranges only if it may make an object of every cell
        return dict(columns), [range_boundaries(found.decode()) for found in _MERGED.findall(xml.read())]


def _other(book: CalamineWorkbook, title: str) -> tuple[Columns, Merged]:
    sheet, columns = book.get_sheet_by_name(title), defaultdict[int, dict[int, str]](dict)
    for row, values in enumerate(sheet.to_python(skip_empty_area=False), 1):
        for column, value in enumerate(values, 1):
            if text := _shown(value, "General"):
                columns[column][row] = text
    return dict(columns), [(a[1] + 1, a[0] + 1, z[1] + 1, z[0] + 1) for a, z in sheet.merged_cell_ranges or ()]


def _shown(value: Any, form: str) -> str:
    match value:
        case bool():
            return str(value).lower()
        case int() | float():
            value = int(value) if abs(value) < 1e18 and value % 1 == 0 else value
            if "%" in form and "%" in _LITERALS.sub("", form):
                return Number(f"{Decimal(str(value)).scaleb(2):f}%")
            if isinstance(value, int) and value >= 0 and (padded := re.fullmatch(r"(0[-0\\]*0)(;@)?", form)):
                pattern = padded[1].replace("\\", "")
                digits = str(value).zfill(places := pattern.count("0"))
                return digits[:-places] + pattern.replace("0", "{}").format(*digits[-places:])
            return Number(value)
        case dt.timedelta():
            return in_hours(value)
        case dt.datetime():
            return str(value).removesuffix(" 00:00:00")
    return unescape(text) if (text := str(value)).strip() else ""
