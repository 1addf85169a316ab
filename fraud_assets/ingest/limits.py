"""Input past these limits is refused, with these words."""

MAX_FILE_BYTES = 4 * 2**30
"""Unpacked; for an archive, all its files together."""
MAX_ARCHIVE_FILES = 10_000
MAX_ROWS = 50_000_000
MAX_LINE_BYTES = 2**20
MAX_COLUMNS = 2_000
MAX_JSON_DEPTH = 32
DECODER_BYTES = 2**30
"""The memory that decoding a binary file may take, beyond what its size explains."""

TOO_LARGE = f"it unpacks to over {MAX_FILE_BYTES // 2**30} GiB, the limit. Split it."
TOO_MANY_ROWS = f"it has over {MAX_ROWS:,} rows, the limit. Split it."
CUT_SHORT = "it is cut short or damaged. Get the whole file again."
