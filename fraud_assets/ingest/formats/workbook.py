"""Reads Excel workbooks, both .xlsx and the older .xls."""

import io
import zipfile
from collections.abc import Set
from functools import partial

import fastexcel
import polars as pl

from fraud_assets.base.errors import BadFile
from fraud_assets.ingest.confinement import DECODER, OverBudget
from fraud_assets.ingest.formats.stacking import SAMPLE_ROWS, check_above, check_below
from fraud_assets.ingest.formats.table import (
    HEADER_SEARCH_ROWS,
    Table,
    check_width,
    header_likeness,
)
from fraud_assets.ingest.limits import CUT_SHORT, DECODER_BYTES, MAX_FILE_BYTES
from fraud_assets.ingest.sources import ZIP, check_archive, is_workbook

# A cell takes at least 6 bytes in an .xls, and over 100 on its way to a column.
MEMORY_PER_BYTE = 30
# This matches a date in digits or with a month's name, or a count from an origin.
MAY_BE_TIME = r"\d[-/.: ]+\w+[-/.:, ]+\d|^\w{3,9}\.? \d+,? \d|^\d{5}"
# Such values are rewritten in Excel's scientific notation, which an id column refuses.
MAY_BE_ROUNDED = r"^([1-9])(\d{14}0|\d{16,})$"


def read_workbook(content: bytes, known_headers: Set[str]) -> Table:
    size = _unpacked_size(content) if content.startswith(ZIP) else len(content)
    budget = DECODER_BYTES + min(MEMORY_PER_BYTE * size, MAX_FILE_BYTES)
    try:
        return DECODER.run(partial(_decode, content, set(known_headers)), budget)
    except OverBudget:
        raise BadFile(
            "its sheets unpack to too much memory, as when a stray cell lies far from the table. "
            "Delete such cells (Ctrl+End finds the last), or save the table as CSV."
        ) from None


def _unpacked_size(content: bytes) -> int:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_archive(archive)
            if not is_workbook(archive):
                raise BadFile("it is an archive inside another, or one without data. Unpack it.")
            return sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:
        raise BadFile(CUT_SHORT) from None


def _decode(content: bytes, known_headers: Set[str]) -> Table:
    try:
        book = fastexcel.read_excel(content)
        sheet, row, headers = _find_header(book, known_headers)
        check_width(len(headers))
        _check_other_sheets(book, sheet, sum(map(bool, headers)))
        cells = book.load_sheet(sheet, header_row=None, skip_rows=row + 1, schema_sample_rows=None)
        frame = cells.to_polars()
        check_below(headers, frame)
        if row:
            top = _texts(book, sheet, row + 1 + SAMPLE_ROWS).rows()
            check_above(top[:row], headers, top[row + 1 :])
        for place, column in enumerate(frame.get_columns()):
            if _has_long_digits(column) and _mixes_types(
                book, sheet, row + 1, cells.selected_columns[place].absolute_index
            ):
                frame.replace_column(place, column.str.replace(MAY_BE_ROUNDED, "${1}E+15"))
    except fastexcel.FastExcelError:
        raise BadFile(f"{CUT_SHORT} If it has a password, save it without one.") from None
    frame = pl.DataFrame([_dates_as_dates(column) for column in frame])
    return Table.of(headers, frame, pl.int_range(frame.height, eager=True) + row + 2)


def _find_header(book: fastexcel.ExcelReader, known: Set[str]) -> tuple[str, int, list[str]]:
    candidates = [
        (sheet, row, [cell or "" for cell in cells])
        for sheet in book.sheet_names
        for row, cells in enumerate(_texts(book, sheet, HEADER_SEARCH_ROWS).iter_rows())
    ]
    if not candidates:
        raise BadFile("it is empty. Export it again.")
    return max(candidates, key=lambda one: header_likeness(one[2], known))


def _texts(book: fastexcel.ExcelReader, sheet: str, rows: int | None = None) -> pl.DataFrame:
    cells = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes="string")
    return cells.to_polars()


def _check_other_sheets(book: fastexcel.ExcelReader, read: str, width: int) -> None:
    """One sheet is read, so the others must be covers or notes, with or without a header."""
    # A sheet's name could be a card number, so the message counts them.
    places = [
        str(place)
        for place, sheet in enumerate(book.sheet_names, start=1)
        if sheet == read or _may_hold_rows(_texts(book, sheet), width)
    ]
    if len(places) > 1:
        raise BadFile(
            f"its sheets {', '.join(places[:-1])} and {places[-1]} hold data, and only one would "
            "be read. Save each as its own file, or delete those that are not to be loaded."
        )


def _may_hold_rows(cells: pl.DataFrame, width: int) -> bool:
    """Looks for a transaction or a report, which has a time and an amount or an id beside it."""
    if cells.is_empty():
        return False
    with_digits = pl.sum_horizontal(pl.all().str.contains(r"\d"))
    has_time = pl.any_horizontal(pl.all().str.contains(MAY_BE_TIME))
    is_as_wide = pl.sum_horizontal(pl.all().is_not_null()) >= width
    return bool(cells.select(((with_digits > 1) & (has_time | is_as_wide)).any()).item())


def _has_long_digits(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.str.contains(MAY_BE_ROUNDED).any()


def _mixes_types(book: fastexcel.ExcelReader, sheet: str, skip_rows: int, place: int) -> bool:
    """Detects numbers among text, which arrive as digits with no sign that Excel rounded them."""
    try:
        book.load_sheet(
            sheet,
            header_row=None,
            skip_rows=skip_rows,
            schema_sample_rows=None,
            use_columns=[place],
            dtype_coercion="strict",
        )
    except fastexcel.UnsupportedColumnTypeCombinationError:
        return True
    return False


def _dates_as_dates(column: pl.Series) -> pl.Series:
    """Turns a column of midnights into dates, since Excel has no type for a date."""
    if column.dtype == pl.Datetime and (column.dt.truncate("1d") == column).all():
        return column.dt.date()
    return column
