"""Workbooks and Parquet: no sheet vanishes, no type changes a value, and no file ends a run."""

import io
import json
import subprocess
import sys
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet
import pytest

from fraud_assets.base.errors import BadFile
from fraud_assets.ingest.formats import read_table
from tests.mapping import mapped
from tests.support import ROOT, VISA
from tests.workbooks import edited, xls, xlsx

NAMES = ["Id", "Time", "Amount"]
MARCH = [NAMES, ["a", "2024-03-01 09:00", 1.5], ["b", "2024-03-02 09:00", 2.5]]
PLACED = {(n, 0): row for n, row in enumerate(MARCH)}
NOON = datetime(2024, 7, 1, 12, tzinfo=UTC)
MAPPING = '[transactions.columns]\noccurred_at = "Time"\namount = "Amount"'


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def parquet(rows=1, options=None, **columns):
    usual = {"Time": pa.repeat(NOON, rows), "Amount": pa.repeat(1.5, rows)}
    options = {"compression": "zstd", "store_schema": False} | (options or {})
    pyarrow.parquet.write_table(pa.table(usual | columns), content := io.BytesIO(), **options)
    return content.getvalue()


@pytest.mark.parametrize(
    "other",
    [
        [[*NAMES, "Note"], ["c", "2024-04-01 09:00", 3.5, "x"]],
        [["c", "2024-04-01 09:00", 3.5]],
        [["Original", "Reported"], ["t1", "1 Apr 2024"]],
        {(200, 3): ["c", 7200, 3.5]},
    ],
)
def test_a_second_sheet_of_data_is_asked_about(other):
    with pytest.raises(BadFile, match="sheets 2 and 3 hold data"):
        mapped(xlsx([["Card report"]], MARCH, other))


def test_covers_notes_and_empty_sheets_are_passed_over():
    cover = [["Made on", "2024-04-01"], ["Rows", 2], [5411, "Groceries"]]
    assert mapped(xlsx(cover, MARCH, [], [NAMES])).accepted()["amount"].to_list() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([*MARCH, [*NAMES, "Note"], [*MARCH[1], "x"]], "two tables"),
        ([*MARCH, NAMES[::-1], MARCH[1][::-1]], "two tables"),
        ([MARCH[1], NAMES, MARCH[2]], "above its header"),
    ],
)
def test_rows_that_are_not_under_the_header_are_refused(rows, cause):
    for content in (xlsx(rows), as_csv(rows)):
        with pytest.raises(BadFile, match=cause):
            mapped(content)


def test_a_summary_above_the_header_and_a_repeated_header_lose_no_row():
    rows = [["Account", "Time"], [12, "2024-04-01 09:00"], [], *MARCH[:2], NAMES, MARCH[2]]
    for content in (xlsx(rows), as_csv(rows)):
        assert mapped(content, {"transaction_id": "Id"}).accepted()["amount"].sum() == 4


def test_an_old_workbook_is_read_though_it_holds_a_zip_archive(home):
    with zipfile.ZipFile(theme := io.BytesIO(), "w") as archive:
        archive.writestr("theme/theme1.xml", "<theme/>")
    home.configure(MAPPING)
    home.deliver("spend.xls", xls(PLACED) + theme.getvalue().ljust(512, b"\0"))
    assert home.table("raw_transactions")["amount"].to_list() == [1.5, 2.5]


def test_sparks_times_are_utc_and_its_whole_decimals_are_their_digits():
    columns = {"transaction_id": "Id", "card_number": "Pan", "account_opened_on": "Opened"}
    content = parquet(
        options={"use_deprecated_int96_timestamps": True},
        Id=pa.array([Decimal(700)], pa.decimal128(38, 2)),
        Pan=pa.array([Decimal(VISA)], pa.decimal128(38, 10)),
        Opened=[datetime(9999, 12, 31)],
    )
    text = f"Time,Amount,Id,Pan,Opened\n{NOON},1.5,700.0000000000,{VISA},9999-12-31\n"
    rows = [
        mapped(one, columns, "America/Chicago").accepted().drop("line") for one in (content, text)
    ]
    assert rows[0].equals(rows[1])
    assert rows[0].select("occurred_at", "transaction_id", "card_last4").row(0) == (
        datetime(2024, 7, 1, 12),
        "700",
        VISA[-4:],
    )


@pytest.mark.parametrize(("zone", "hour"), [(None, 17), ("UTC", 12), ("Asia/Tokyo", 12)])
def test_old_style_times_keep_the_zone_that_their_writer_stated(zone, hour):
    options = {"use_deprecated_int96_timestamps": True, "store_schema": True}
    content = parquet(options=options, Time=pa.array([NOON], pa.timestamp("us", zone)))
    assert mapped(content, timezone="America/Chicago").typed["occurred_at"][0].hour == hour


@pytest.mark.parametrize(("offset", "day"), [("+05:30", 1), ("-03:30", 1), ("+12:45", 2)])
def test_a_zone_may_be_an_offset(offset, day):
    times = pa.array([NOON], pa.timestamp("ms", offset))
    content = parquet(options={"store_schema": True}, Time=times)
    typed = mapped(content, {"account_opened_on": "Time"}, "Europe/Paris").typed
    assert typed["occurred_at"][0] == datetime(2024, 7, 1, 12)
    assert typed["account_opened_on"][0] == date(2024, 7, day)


@pytest.mark.parametrize("store_schema", [True, False])
def test_rare_types_are_read_or_left_alone(store_schema):
    name = "0f8fad5b-d9cb-469f-a165-70867728950e"
    content = parquet(
        options={"store_schema": store_schema},
        Id=pa.array([UUID(name).bytes], pa.uuid()),
        Wide=pa.array([Decimal(10**50)], pa.decimal256(76, 2)),
        Card=[{"ref": "c1", "tags": [1]}],
        Shop=pa.array(["m1"]).dictionary_encode(),
        Items=[[1, 2]],
        Notes=pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
        Raw=[b"\xff"],
        Json=pa.array(["{}"], pa.json_()),
        Nothing=[None],
    )
    columns = {"transaction_id": "Id", "card_id": "Card.ref", "merchant_id": "Shop"}
    assert mapped(content, columns).accepted().select(*columns).row(0) == (name, "c1", "m1")
    table = read_table(content, "utf-8")
    assert table.column("Wide")[0] == str(10**50)
    for header in ("Items", "Notes", "Raw"):
        with pytest.raises(BadFile, match="not plain values"):
            table.column(header)


def test_text_keeps_its_rows_across_row_groups_and_encodings():
    shops = ["a", None, "b", "c", "a"]
    delta = {"use_dictionary": False, "column_encoding": {"Shop": "DELTA_BYTE_ARRAY"}}
    for options in ({"row_group_size": 2}, delta):
        table = read_table(parquet(5, options, Shop=shops), "utf-8")
        assert table.column("Shop").to_list() == shops


def repeated(value, rows):
    return pa.DictionaryArray.from_arrays(pa.repeat(0, rows), [value])


def in_chunks(array, times):
    return pa.chunked_array([array] * times)


def oversized():
    """Small files that call for gigabytes."""
    long = "x" * 2**20
    delta = {"use_dictionary": False, "column_encoding": {"Note": "DELTA_BYTE_ARRAY"}}
    far = xlsx(PLACED | {(1_048_575, 16_383): ["x"]})
    shared = b'<c t="s"><v>0</v></c>' * 100
    return {
        "far.xlsx": far,
        "understated.xlsx": edited(far, b"A1:XFD1048576", b"A1:C3"),
        "far_on_another_sheet.xlsx": xlsx(MARCH, {(0, 0): ["x"], (1_048_575, 99): ["x"]}),
        "far.xls": xls(PLACED | {(65_535, 16_383): ["x"]}),
        "shared.xlsx": edited(
            xlsx([[long[:32_000]]]),
            b"</sheetData>",
            b"<row>%s</row>" % shared * 2_000 + b"</sheetData>",
        ),
        "dictionary.parquet": parquet(5_000, Note=repeated(long, 5_000)),
        "nested.parquet": parquet(
            5_000, Card=pa.StructArray.from_arrays([repeated(long, 5_000)], ["a"])
        ),
        "delta.parquet": parquet(5_000, delta, Note=in_chunks(pa.repeat(long, 10), 500)),
    }


UNDER_A_CAP = """
import json, resource, sys, psutil
from pathlib import Path
from typer.testing import CliRunner
from fraud_assets.cli.main import app
from tests.support import TestHome

cap = psutil.Process().memory_info().vms + 4 * 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
root = Path(sys.argv[1])
inits = [
    CliRunner().invoke(app, ["init", str(root / "inbox" / name), "--home", str(root / "new")])
    for name in sys.argv[2:]
]
receipt = TestHome(root).accept()
print(json.dumps({
    "accepted": [one.file for one in receipt.accepted],
    "refused": [one.message for one in receipt.refused],
    "inits": [str(one.exception) for one in inits],
    "peak_kib": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss,
}))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_files_that_unpack_to_gigabytes_are_refused_by_name_and_the_others_load(home):
    home.configure(MAPPING)
    for name, content in (files := oversized()).items():
        home.deliver(name, content)
    sound = {
        "overstated.xlsx": edited(xlsx(MARCH), b"A1:C3", b"A1:XFD1048576"),
        "unmapped_lists.parquet": parquet(
            Notes=pa.ListArray.from_arrays([0, 5_000], repeated("x" * 2**20, 5_000))
        ),
    }
    for name, content in sound.items():
        home.deliver(name, content)
    tried = ["far.xlsx", "dictionary.parquet"]
    command = [sys.executable, "-c", UNDER_A_CAP, home.root, *tried]
    outcome = json.loads(subprocess.check_output(command, cwd=ROOT, timeout=120))
    assert outcome["accepted"] == list(sound)
    for name, message in zip([*files, *tried], outcome["refused"] + outcome["inits"], strict=True):
        assert name in message
        assert "unpack" in message
    assert outcome["peak_kib"] < 3 * 2**20
