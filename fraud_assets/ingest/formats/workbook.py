"""Excel workbooks."""

from collections.abc import Set

import fastexcel
import polars as pl

from fraud_assets.errors import BadFile
from fraud_assets.ingest.formats.table import (
    CUT_SHORT,
    HEADER_SEARCH_ROWS,
    Table,
    check_width,
    header_likeness,
)
from fraud_assets.schema import plain_name

# Such values are rewritten as Excel would show them, which an id column refuses.
MAY_BE_ROUNDED = r"^([1-9])(\d{14}0|\d{16,})$"


def read_workbook(content: bytes, known_headers: Set[str]) -> Table:
    try:
        book = fastexcel.read_excel(content)
        sheet, row, headers = _find_header(book, known_headers)
        check_width(len(headers))
        cells = book.load_sheet(sheet, header_row=None, skip_rows=row + 1, schema_sample_rows=None)
        frame = cells.to_polars()
        for place, column in enumerate(frame.get_columns()):
            if _has_long_digits(column) and _mixes_types(
                book, sheet, row + 1, cells.selected_columns[place].absolute_index
            ):
                frame.replace_column(place, column.str.replace(MAY_BE_ROUNDED, "${1}E+15"))
    except fastexcel.FastExcelError:
        raise BadFile(CUT_SHORT) from None
    frame = pl.DataFrame([_dates_as_dates(column) for column in frame])
    return Table.of(headers, frame, pl.int_range(frame.height, eager=True) + row + 2)


def _find_header(book: fastexcel.ExcelReader, known: Set[str]) -> tuple[str, int, list[str]]:
    candidates = [
        (sheet, row, [cell or "" for cell in cells])
        for sheet in book.sheet_names
        for row, cells in enumerate(
            book.load_sheet(
                sheet, header_row=None, skip_rows=0, n_rows=HEADER_SEARCH_ROWS, dtypes="string"
            )
            .to_polars()
            .iter_rows()
        )
    ]
    if not candidates:
        raise BadFile("it is empty. Export it again.")
    best = max(candidates, key=lambda one: header_likeness(one[2], known))
    names = set(map(plain_name, best[2]))
    if len({sheet for sheet, _, cells in candidates if set(map(plain_name, cells)) == names}) > 1:
        raise BadFile("several of its sheets have the same header. Save each as its own file.")
    return best


def _has_long_digits(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.str.contains(MAY_BE_ROUNDED).any()


def _mixes_types(book: fastexcel.ExcelReader, sheet: str, skip_rows: int, place: int) -> bool:
    """Among text, a long number arrives as digits, and nothing shows that Excel rounded it."""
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
    """Excel has no date type: a date is a time at midnight."""
    if column.dtype == pl.Datetime and (column.dt.truncate("1d") == column).all():
        return column.dt.date()
    return column
