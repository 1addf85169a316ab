"""Reads Parquet as Spark, pandas and databases write it."""

import base64
import re
from datetime import timedelta
from functools import partial

import polars as pl
import pyarrow
import pyarrow.compute
import pyarrow.parquet

from fraud_assets.base.errors import BadFile
from fraud_assets.ingest.confinement import DECODER, OverBudget
from fraud_assets.ingest.formats.table import Table, check_width
from fraud_assets.ingest.limits import (
    CUT_SHORT,
    DECODER_BYTES,
    MAX_FILE_BYTES,
    MAX_ROWS,
    TOO_LARGE,
    TOO_MANY_ROWS,
)
from fraud_assets.ingest.parquet_decoding import decode

VALUE_BYTES = 8
UUID_GROUPS = r"^(.{8})(.{4})(.{4})(.{4})"


def read_parquet(content: bytes) -> Table:
    try:
        return _read(content)
    except (pyarrow.ArrowException, pl.exceptions.PolarsError, OSError, ValueError):
        raise BadFile(CUT_SHORT) from None


def _read(content: bytes) -> Table:
    metadata = pyarrow.parquet.read_metadata(pyarrow.BufferReader(content))
    check_width(metadata.num_columns)
    leaves = list(metadata.schema)
    decoded = _decoded(content, metadata)
    while any(pyarrow.types.is_struct(kind) for kind in decoded.schema.types):
        decoded = decoded.flatten()
    if decoded.num_rows > MAX_ROWS or sum(map(_unpacked_bytes, decoded.columns)) > MAX_FILE_BYTES:
        raise BadFile(TOO_LARGE)

    in_utc = _in_utc(metadata)
    columns = [
        _series(column).dt.replace_time_zone("UTC") if name in in_utc else _series(column)
        for name, column in zip(decoded.column_names, decoded.columns, strict=True)
    ]
    # What was not decoded keeps its name, so that mapping it is refused with the cause.
    unread = list(dict.fromkeys(_unread_name(leaf) for leaf in leaves if not _is_plain(leaf)))
    columns += [pl.Series(dtype=pl.Binary).clear(decoded.num_rows) for _ in unread]
    cells = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    lines = pl.int_range(1, cells.height + 1, eager=True)
    return Table.of([*decoded.column_names, *unread], cells, lines)


def _decoded(content: bytes, metadata: pyarrow.parquet.FileMetaData) -> pyarrow.Table:
    """Keeps text dictionary-encoded where it can, so that its size is checked before it expands."""
    plain = {place: leaf for place, leaf in enumerate(metadata.schema) if _is_plain(leaf)}
    groups = [metadata.row_group(place) for place in range(metadata.num_row_groups)]
    if (rows := sum(group.num_rows for group in groups)) > MAX_ROWS:
        raise BadFile(TOO_MANY_ROWS)
    chunks = [group.column(place) for group in groups for place in plain]
    sizes = rows * len(plain) * VALUE_BYTES, sum(one.total_uncompressed_size for one in chunks)
    if max(sizes) > MAX_FILE_BYTES:
        raise BadFile(TOO_LARGE)
    paths = {leaf.path: leaf.path == leaf.name for leaf in plain.values()}
    # Arrow makes no dictionary of delta-encoded text, nor of a long nested column.
    deltas = {one.path_in_schema for one in chunks if "DELTA" in " ".join(one.encodings)}
    as_dictionaries = [path for path, is_flat in paths.items() if is_flat and path not in deltas]
    decoding = partial(decode, content, list(paths), as_dictionaries)
    try:
        return DECODER.run(decoding, DECODER_BYTES + 6 * sum(sizes))
    except OverBudget:
        raise BadFile(
            "it unpacks to far more than it declares, or than there is memory for. Split it, or "
            "export it without its longest columns."
        ) from None


def _in_utc(metadata: pyarrow.parquet.FileMetaData) -> set[str]:
    """Returns the INT96 columns. Spark writes them in UTC, and Arrow marks those that are not."""
    paths = {leaf.path for leaf in metadata.schema if leaf.physical_type == "INT96"}
    if paths and (stated := (metadata.metadata or {}).get(b"ARROW:schema")):
        fields = pyarrow.ipc.read_schema(pyarrow.py_buffer(base64.b64decode(stated)))
        return paths - {one.name for one in fields if getattr(one.type, "tz", "") is None}
    return paths


def _is_plain(leaf: pyarrow.parquet.ColumnSchema) -> bool:
    """Lists and raw bytes cannot be mapped, so they are never unpacked."""
    is_bytes = leaf.physical_type.endswith("BYTE_ARRAY") and leaf.logical_type.type not in (
        ("STRING", "ENUM", "JSON", "DECIMAL", "UUID", "FLOAT16")
    )
    return not (is_bytes or leaf.max_repetition_level)


def _unread_name(leaf: pyarrow.parquet.ColumnSchema) -> str:
    return re.sub(r"\.(list|bag|array|key_value)(\..*)?$", "", leaf.path)


def _unpacked_bytes(column: pyarrow.ChunkedArray) -> int:
    if not pyarrow.types.is_dictionary(column.type):
        return int(column.nbytes)
    lengths = (
        pl.Series(pyarrow.compute.binary_length(chunk.dictionary).take(chunk.indices))
        for chunk in column.chunks
    )
    return sum(int(one.cast(pl.Int64).sum()) for one in lengths)


def _series(column: pyarrow.ChunkedArray) -> pl.Series:
    kind = column.type
    if isinstance(kind, pyarrow.BaseExtensionType):
        return _series(column.cast(kind.storage_type))
    if pyarrow.types.is_dictionary(kind):
        # Polars points each row to its text in the dictionary, and copies none.
        parts = [
            _text(chunk.dictionary).gather(pl.Series(chunk.indices)) for chunk in column.chunks
        ]
        return pl.concat(parts) if parts else pl.Series(dtype=pl.String)
    if pyarrow.types.is_decimal256(kind):
        return _text(column).str.replace(r"\.0+$", "")
    if kind == pyarrow.binary(16):
        return pl.Series(column).bin.encode("hex").str.replace(UUID_GROUPS, "$1-$2-$3-$4-")
    zone = kind.tz if pyarrow.types.is_timestamp(kind) else None
    if offset := re.fullmatch(r"([-+])(\d\d):?(\d\d)", zone or ""):
        # Polars has no such zones, so the times become text with their offset.
        east = timedelta(hours=int(offset[1] + offset[2]), minutes=int(offset[1] + offset[3]))
        local = pl.Series(column.cast(pyarrow.timestamp(kind.unit))) + east
        return local.dt.strftime(f"%FT%T%.f{zone}")
    return pl.Series(column)


def _text(values: pyarrow.Array | pyarrow.ChunkedArray) -> pl.Series:
    return pl.Series(values.cast(pyarrow.large_string()))
