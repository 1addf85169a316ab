"""Turns a file's bytes into a table. The content decides the format, not the name."""

import re
from collections.abc import Set

from fraud_assets.base.errors import BadFile
from fraud_assets.ingest.formats.delimited import read_delimited
from fraud_assets.ingest.formats.json_rows import read_json_array, read_json_objects
from fraud_assets.ingest.formats.parquet import read_parquet
from fraud_assets.ingest.formats.table import Table
from fraud_assets.ingest.formats.workbook import read_workbook
from fraud_assets.ingest.sources import OLD_EXCEL, PARQUET, ZIP


def read_table(content: bytes, encoding: str, known_headers: Set[str] = frozenset()) -> Table:
    """Reads any format. The plain names in `known_headers` help to find a header below titles."""
    if content.startswith(PARQUET):
        return read_parquet(content)
    if content.startswith((ZIP, OLD_EXCEL)):
        return read_workbook(content, known_headers)
    text = _decode(content, encoding)
    del content
    if not text or text.isspace():
        raise BadFile("it is empty. Export it again.")
    if re.match(r"\s*\{", text):
        return read_json_objects(text, known_headers)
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
