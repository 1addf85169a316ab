"""Sets the limits on input, and the messages that refuse a file beyond them."""

MAX_FILE_BYTES = 4 * 2**30
"""The limit is on the unpacked size, and on all the files of an archive together."""
MAX_ARCHIVE_FILES = 10_000
MAX_ROWS = 50_000_000
MAX_LINE_BYTES = 2**20
MAX_COLUMNS = 2_000
MAX_JSON_DEPTH = 32
DECODER_BYTES = 2**30
"""Decoding a binary file may take this much memory beyond what the file's size explains."""

TOO_LARGE = f"it unpacks to over {MAX_FILE_BYTES // 2**30} GiB, the limit. Split it."
TOO_MANY_ROWS = f"it has over {MAX_ROWS:,} rows, the limit. Split it."
CUT_SHORT = "it is cut short or damaged. Get the whole file again."
