"""Writes small workbooks, sound and unsound."""

import io
import struct
import zipfile

import xlsxwriter

FREE, END, FAT, SECTOR = -1, -2, -3, 512


def xlsx(*sheets):
    """Each sheet is a list of rows, or a dictionary of rows by (row, column)."""
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            placed = rows if isinstance(rows, dict) else {(n, 0): row for n, row in enumerate(rows)}
            for (row, column), cells in placed.items():
                sheet.write_row(row, column, cells)
    return content.getvalue()


def edited(workbook, old, new):
    """With a replacement in the first sheet's XML."""
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as source, zipfile.ZipFile(content, "w") as target:
        assert old in source.read("xl/worksheets/sheet1.xml")
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return content.getvalue()


def xls(placed):
    """One sheet of rows by (row, column), as Excel 97's records in a compound file."""
    sheet = _record(0x809, "<HH12x", 0x600, 0x10)
    for (row, first), cells in placed.items():
        for column, cell in enumerate(cells, start=first):
            if isinstance(cell, str):
                form = f"<4Hx{len(cell)}s"
                sheet += _record(0x204, form, row, column, 0, len(cell), cell.encode())
            else:
                sheet += _record(0x203, "<3Hd", row, column, 0, cell)
    start, end = _record(0x809, "<HH12x", 0x600, 5), _record(0xA, "")
    listing = _record(0x85, "<I2xBx1s", len(start) + 13 + len(end), 1, b"S")
    return _compound(start + listing + end + sheet + end)


def _record(kind, form, *values):
    return struct.pack("<HH", kind, struct.calcsize(form)) + struct.pack(form, *values)


def _compound(stream):
    """The table of sectors, the directory, and eight sectors of the stream."""
    signature = bytes.fromhex("d0cf11e0a1b11ae1")
    header = struct.pack(
        "<8s16x5H6x9i", signature, 62, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, END, 0, END, 0
    )
    header += struct.pack("<109i", 0, *[FREE] * 108)
    table = struct.pack("<128i", FAT, END, *range(3, 10), END, *[FREE] * 118)
    directory = _entry("Root Entry", 5, 1, END, 0) + _entry("Workbook", 2, FREE, 2, 8 * SECTOR)
    return header + table + directory.ljust(SECTOR, b"\0") + stream.ljust(8 * SECTOR, b"\0")


def _entry(name, kind, child, start, size):
    label = name.encode("utf-16-le")
    return struct.pack(
        "<64sHBx3i36xiQ", label, len(label) + 2, kind, FREE, FREE, child, start, size
    )
