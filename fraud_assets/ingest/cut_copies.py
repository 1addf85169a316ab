"""Recognises a file that is another one cut within a line, and so ends in a false row."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fraud_assets.base.errors import BadFile
from fraud_assets.ingest.sources import sources_at
from fraud_assets.records.deliveries import Delivery

LINE_ENDS = b"\r\n"


def cut_copies_of(content: bytes, loaded: Sequence[Delivery]) -> list[Delivery]:
    """Returns the loaded files that this content begins with, and whose last line it completes."""
    shorter = {one.size for one in loaded if one.size and _is_within_line(content, one.size)}
    hasher, hashed, beginnings = hashlib.sha256(), 0, set()
    for size in sorted(shorter):
        hasher.update(memoryview(content)[hashed:size])
        beginnings.add(hasher.hexdigest())
        hashed = size
    return [one for one in loaded if one.sha256 in beginnings]


def check_not_cut_copy(content: bytes, loaded: Sequence[Delivery], home: Path) -> None:
    """Refuses the cut beginning of a loaded file, provided that file is still on the disk."""
    if content.endswith((b"\r", b"\n")):
        return
    for whole in (one for one in loaded if (one.size or 0) > len(content)):
        for source in sources_at(home / whole.path):
            beginning = b""
            with suppress(BadFile):
                if source.beginning(2**12).startswith(content[: 2**12]):
                    beginning = source.beginning(len(content) + 1)
            if beginning.startswith(content) and _is_within_line(beginning, len(content)):
                raise BadFile(f"it is {whole.file} cut short, which is loaded whole. Delete it.")


def _is_within_line(content: bytes, place: int) -> bool:
    return 0 < place < len(content) and not set(content[place - 1 : place + 1]) & set(LINE_ENDS)
