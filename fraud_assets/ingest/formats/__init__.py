"""Turns a file's bytes into a table. The content decides the format, not the name."""

import io
import re
import zipfile
from collections.abc import Set

import polars as pl

from fraud_assets.errors import BadFile
from fraud_assets.ingest.formats.delimited import read_delimited
from fraud_assets.ingest.formats.json_rows import read_json_array, read_json_lines
from fraud_assets.ingest.formats.table import CUT_SHORT, Table, check_width
from fraud_assets.ingest.formats.workbook import read_workbook
from fraud_assets.ingest.limits import MAX_ROWS
from fraud_assets.ingest.sources import PARQUET, TOO_MANY_ROWS, ZIP, check_archive, is_workbook


def read_table(content: bytes, encoding: str, known_headers: Set[str] = frozenset()) -> Table:
    """`known_headers`, as plain names, help to find the header below title rows."""
    if content.startswith(PARQUET):
        return _read_parquet(content)
    if content.startswith(ZIP):
        _check_is_workbook(content)
        return read_workbook(content, known_headers)
    text = _decode(content, encoding)
    del content
    if not text or text.isspace():
        raise BadFile("it is empty. Export it again.")
    if re.match(r"\s*\{", text):
        return read_json_lines(text)
    if re.match(r"\s*\[\s*[\[\]{]", text):
        return read_json_array(text)
    return read_delimited(text, known_headers)


def _decode(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise BadFile(
            f"it is not {encoding} text. Set `encoding` in fraud.toml to the one it was saved in, "
            'such as "cp1252" or "utf-16", or save it as UTF-8.'
        ) from None


def _read_parquet(content: bytes) -> Table:
    try:
        rows = pl.scan_parquet(content)
        check_width(len(rows.collect_schema()))
        if rows.select(pl.len()).collect().item() > MAX_ROWS:
            raise BadFile(TOO_MANY_ROWS)
        frame = rows.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise BadFile(CUT_SHORT) from None
    return Table.of(frame.columns, frame, pl.int_range(1, frame.height + 1, eager=True))


def _check_is_workbook(content: bytes) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_archive(archive)
            if not is_workbook(archive):
                raise BadFile("it is an archive inside another, or one without data. Unpack it.")
    except zipfile.BadZipFile:
        raise BadFile(CUT_SHORT) from None
