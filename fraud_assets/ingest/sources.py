"""Finds the files in folders and archives. Nothing is unpacked to the disk."""

import codecs
import gzip
import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, cast

from fraud_assets.base.digest import digest
from fraud_assets.base.errors import BadFile
from fraud_assets.ingest.card_paths import files_at, masked_path
from fraud_assets.ingest.limits import (
    MAX_ARCHIVE_FILES,
    MAX_FILE_BYTES,
    MAX_LINE_BYTES,
    MAX_ROWS,
    TOO_LARGE,
    TOO_MANY_ROWS,
)

PARQUET, ZIP, GZIP = b"PAR1", b"PK\x03\x04", b"\x1f\x8b"
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
NOT_DATA = re.compile(
    r"(^|/)(\.(?!\.?/)|~\$|_SUCCESS|__MACOSX/|(readme|license)(\.|$)|thumbs\.db|desktop\.ini)"
    r"|\.(md|pdf|toml|part|partial|filepart|tmp|crdownload)$",
    re.IGNORECASE,
)
# A RuntimeError is how zipfile reports a password or an unknown compression method.
UNPACKING_ERRORS = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError)


@dataclass(frozen=True)
class Source:
    """A source is one file of rows, on the disk or in a zip archive."""

    path: Path
    member: str | None = None

    @property
    def name(self) -> str:
        """Returns the name without card numbers or control characters, to store and show."""
        name = self.path.name if self.member is None else f"{self.path.name}/{self.member}"
        return "".join(one if one.isprintable() else "?" for one in masked_path(name))

    @property
    def sha256(self) -> str:
        """Returns the hash of the unpacked content."""
        return self._hash_and_size[0]

    @cached_property
    def _hash_and_size(self) -> tuple[str, int]:
        """Reads the content once, and refuses it if it is beyond the limits."""
        hasher, size = hashlib.sha256(), 0
        with self._open() as stream:
            for chunk in _within_limits(stream):
                hasher.update(chunk)
                size += len(chunk)
        return hasher.hexdigest(), size

    @cached_property
    def identity(self) -> str:
        """Returns the hash or, for an unreadable file, a digest of its name, size and status."""
        try:
            return self.sha256
        except BadFile:
            status = self.path.stat()
            return digest(self.name, status.st_size, status.st_mtime_ns, status.st_mode)

    def read(self) -> bytes:
        expected, size = self._hash_and_size
        with self._open() as stream:
            # Python allocates the size that is asked for. One more byte shows if the file grew.
            content = stream.read(size + 1)
        if hashlib.sha256(content).hexdigest() != expected:
            raise BadFile("it changed while it was read. Run again once it is complete.")
        return content

    def beginning(self, size: int) -> bytes:
        with self._open() as stream:
            return stream.read(size)

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        try:
            with ExitStack() as stack:
                stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
                if self.member is not None:
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    check_archive(archive)
                    stream = stack.enter_context(archive.open(self.member))
                is_gzipped = stream.read(len(GZIP)) == GZIP
                stream.seek(0)
                yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if is_gzipped else stream
        except UNPACKING_ERRORS:
            raise BadFile(
                "it cannot be unpacked: it is cut short, damaged or encrypted. Get it again."
            ) from None
        except OSError as error:
            raise BadFile(f"it cannot be read: {error.strerror}.") from None


def files_in(folder: Path) -> list[Path]:
    """Lists the data files in order of arrival, since a later file corrects an earlier one."""
    paths = [
        path
        for path in folder.rglob("*")
        if path.is_file() and not NOT_DATA.search(path.relative_to(folder).as_posix())
    ]
    return sorted(paths, key=lambda path: (path.stat().st_mtime_ns, path))


def sources_in(path: Path) -> list[Source]:
    """Returns an archive's members, or the file itself. Any fault is raised when one is read."""
    try:
        with path.open("rb") as stream, zipfile.ZipFile(stream) as archive:
            check_archive(archive)
            stream.seek(0)
            # An .xls holds its theme as a zip archive, which zipfile finds.
            is_one_file = is_workbook(archive) or stream.read(len(OLD_EXCEL)) == OLD_EXCEL
            names = [] if is_one_file else sorted(set(archive.namelist()))
    except (BadFile, OSError, *UNPACKING_ERRORS):
        names = []
    members = [name for name in names if not name.endswith("/") and not NOT_DATA.search(name)]
    return [Source(path, member) for member in members] or [Source(path)]


def sources_at(stored: Path) -> list[Source]:
    """Returns the sources at the path that a record has stored, which may be masked."""
    return [source for path in files_at(stored) for source in sources_in(path)]


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return "xl/workbook.xml" in archive.namelist()


def check_archive(archive: zipfile.ZipFile) -> None:
    """Checks the declared sizes, which can be trusted because zipfile reads no further."""
    if len(archive.infolist()) > MAX_ARCHIVE_FILES:
        raise BadFile(f"it holds over {MAX_ARCHIVE_FILES:,} files, the limit. Split it.")
    if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
        raise BadFile(TOO_LARGE)


def _is_json_array(start: bytes) -> bool:
    """Detects a JSON array, alone or in an object, since one is often saved as a single line."""
    start = start.removeprefix(codecs.BOM_UTF8).lstrip()
    if start.startswith(b"{") and not re.search(rb"[\r\n]", start):
        return re.search(rb":\s*\[\s*\{", start) is not None
    return re.match(rb"\[\s*\{", start) is not None


def _within_limits(stream: IO[bytes]) -> Iterator[bytes]:
    chunk = stream.read(MAX_LINE_BYTES)
    is_text = not chunk.startswith((PARQUET, ZIP, OLD_EXCEL))
    has_lines = is_text and not _is_json_array(chunk)
    size = lines = open_line = 0
    while chunk:
        size += len(chunk)
        if size > MAX_FILE_BYTES:
            raise BadFile(TOO_LARGE)
        if has_lines:
            line_end = b"\n" if b"\n" in chunk else b"\r"
            first, last = chunk.find(line_end), chunk.rfind(line_end)
            if open_line + (first if first >= 0 else len(chunk)) > MAX_LINE_BYTES:
                raise BadFile(f"a line is longer than {MAX_LINE_BYTES // 2**20} MiB, the limit.")
            open_line = len(chunk) - last - 1 if last >= 0 else open_line + len(chunk)
            lines += chunk.count(line_end)
            if lines > MAX_ROWS:
                raise BadFile(TOO_MANY_ROWS)
        yield chunk
        chunk = stream.read(MAX_LINE_BYTES)
