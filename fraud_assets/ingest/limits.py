"""Input past these limits is refused before it is parsed."""

MAX_FILE_BYTES = 4 * 2**30
"""Unpacked; for an archive, all its files together."""
MAX_ARCHIVE_FILES = 10_000
MAX_ROWS = 50_000_000
MAX_LINE_BYTES = 2**20
MAX_COLUMNS = 2_000
MAX_JSON_DEPTH = 32
