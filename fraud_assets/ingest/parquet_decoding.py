"""Decodes Parquet in the confined process. It imports little, so that the process starts fast."""

import pyarrow
import pyarrow.parquet

from fraud_assets.base.errors import BadFile
from fraud_assets.ingest.limits import CUT_SHORT


def decode(content: bytes, paths: list[str], as_dictionaries: list[str]) -> pyarrow.Table:
    try:
        # In nanoseconds, a placeholder such as 9999-12-31 would wrap around to another date.
        file = pyarrow.parquet.ParquetFile(
            pyarrow.BufferReader(content),
            read_dictionary=as_dictionaries,
            coerce_int96_timestamp_unit="us",
        )
        table = file.read(paths)
        table.validate(full=True)
    except MemoryError:
        raise
    except (pyarrow.ArrowException, OSError):
        raise BadFile(CUT_SHORT) from None
    return table
