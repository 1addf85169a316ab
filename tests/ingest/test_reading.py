"""A file as people save it gives the same table as a clean one, or a message with the cause."""

import gzip
import io
import json
import time
import zipfile
from datetime import date, datetime
from decimal import Decimal
from unicodedata import normalize

import polars as pl
import pytest
import xlsxwriter

from fraud_assets.ingest.formats import json_rows, read_table
from tests.support import HEADER, MAPPING, purchases

NAMES = HEADER.split(",")
ROWS = [
    ("00000000000000000001", datetime(2024, 3, 1, 9, 5), "007", "Café, Bar", 1234.5, "purchase"),
    ("98765432109876543210", datetime(2024, 3, 14, 21, 30), "007", 'The "Shop"', 0.99, "purchase"),
]
FRAME = pl.DataFrame(ROWS, NAMES, orient="row")


def text(
    separator=",", time="%Y-%m-%d %H:%M:%S", amounts=("1234.50", "0.99"), header=NAMES, **options
):
    rows = FRAME.with_columns(pl.col("Time").dt.strftime(time), Amount=pl.Series(amounts))
    rows.columns = header
    return rows.write_csv(separator=separator, **options).encode()


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def parquet(rows=FRAME):
    rows.write_parquet(content := io.BytesIO())
    return content.getvalue()


def workbook(rows=ROWS, header=NAMES, top=3, left=0):
    options = {"in_memory": True, "default_date_format": "dd/mm/yyyy hh:mm"}
    with xlsxwriter.Workbook(content := io.BytesIO(), options) as book:
        book.add_worksheet("Cover").write(0, 0, "Card report")
        sheet = book.add_worksheet("Rows")
        for place, row in enumerate([header, *rows]):
            sheet.write_row(top + place, left, row)
    return content.getvalue()


SAVES = {
    "clean": text(),
    "semicolons and decimal commas": text(";", amounts=("1.234,50", "0,99")),
    "tabs": text("\t"),
    "pipes": text("|"),
    "thousands and signs": text(amounts=("$1,234.50", "$0.99")),
    "trailing currency": text(";", amounts=("1\u202f234,50 €", "0,99 EUR")),
    "apostrophes": text(amounts=("CHF 1'234.50", "CHF 0.99")),
    "exponents": text(amounts=("1.2345e+03", "9.900e-01")),
    "grouped ids": text().replace(b"98765432109876543210", b'"98,765,432,109,876,543,210"'),
    "no-break spaces": text().replace(b" Bar", "\xa0Bar".encode()),
    "trailing delimiters": text().replace(b"purchase\n", b"purchase,\n"),
    "all quoted": text(quote_style="always"),
    "BOM and CRLF": text(include_bom=True, line_terminator="\r\n"),
    "CR": text(line_terminator="\r"),
    "no final line break": text().rstrip(),
    "other headers": text(header=[" ID", "TIME ", "card", "S hop", "amount", "TYPE"]),
    "title rows": b"Card report, March\n,,,,,\n\n" + text(),
    "Excel's separator hint": b"sep=;\n" + text(";"),
    "empty rows": text().replace(b"purchase\n", b"purchase\n\n,,,,,\n  \n"),
    "day first": text(time="%d.%m.%Y %H:%M"),
    "month first": text(time="%-m/%-d/%y %-I:%M %p"),
    "month names": text(time="%a, %d %b %Y %H:%M:%S"),
    "long month names": text(time="%B %-d, %Y %H:%M"),
    "slashes": text(time="%Y/%m/%d %H:%M"),
    "compact": text(time="%Y%m%d%H%M%S"),
    "UTC": text(time="%Y-%m-%dT%H:%M:%S.000Z"),
    "offsets": text()
    .replace(b" 09:05:00", b"T11:05:00+02:00")
    .replace(b"21:30:00", b"16:00 -0530"),
    "trailing delimiter in the header": text().replace(b"Type\n", b"Type,\n"),
    "gzip": gzip.compress(text()),
    "zip": zipped(**{"../../a.csv": text(), "README.txt": "Hello", "__MACOSX/._a.csv": "x"}),
    "zip of several": zipped(a=gzip.compress(parquet(FRAME[0])), b=FRAME[1].write_ndjson()),
    "JSON Lines": FRAME.write_ndjson().encode(),
    "JSON array": json.dumps(FRAME.to_dicts(), default=str, indent=2).encode(),
    "JSON inside an answer": json.dumps(
        {"id": 1, "links": [{"rel": "next"}], "result": {"rows": FRAME.to_dicts()}},
        default=str,
        indent=1,
    ).encode(),
    "JSON inside a long line": json.dumps(
        {"data": FRAME.to_dicts(), "note": "x" * 2**21}, default=str
    ).encode(),
    "JSON Lines with arrays": zipped(
        **{str(n): FRAME[n].with_columns(items=[{"sku": 1}]).write_ndjson() for n in (0, 1)}
    ),
    "JSON with bare long ids": FRAME.write_ndjson()
    .replace('"98765432109876543210"', "98765432109876543210")
    .encode(),
    "Parquet": parquet(),
    "Parquet with a zone": parquet(
        FRAME.with_columns(
            pl.col("Time").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo")
        )
    ),
    "workbook": workbook(top=0),
    "workbook with margins": workbook(top=3, left=2),
}


@pytest.mark.parametrize("save", SAVES)
def test_every_save_gives_the_same_rows(home, save):
    home.configure(MAPPING)
    home.deliver("transactions.txt", SAVES[save])
    rows = home.table("raw_transactions").select(
        "transaction_id", "occurred_at", "card_id", "merchant_id", "amount", "type"
    )
    assert rows.rows() == [(*row[:4], Decimal(str(row[4])), row[5]) for row in ROWS]
    assert home.table("rejected_rows").is_empty()


MANY = "\n".join([HEADER, *purchases(50), ""]).encode()
REFUSALS = {
    "empty": (b"", "it is empty"),
    "header only": (f"{HEADER}\n".encode(), "it is empty"),
    "cut in a row": (MANY[:-20], "cut short"),
    "cut in the last value": (MANY[:-4], "cut short"),
    "cut in a quote": (MANY + b't50,2024-03-09,c,"The\nSho', "cut short"),
    "cut gzip": (gzip.compress(MANY)[:-30], "cut short"),
    "cut zip": (zipped(a=MANY)[:-30], "cut short"),
    "cut Parquet": (parquet()[:-30], "cut short"),
    "cut JSON Lines": (FRAME.write_ndjson().encode()[:-9], "cut short"),
    "cut JSON array": (FRAME.write_json().encode()[:-9], "cut short"),
    "not UTF-8": (text().decode().encode("cp1252"), "`encoding`"),
    "day or month": (
        text(time="%m/0%H/%Y").replace(b"009", b"04").replace(b"021", b"05"),
        "`time_format`",
    ),
    "both orders": (text(time="%d/%m/%Y").replace(b"01/03", b"03/15"), "`time_format`"),
    "one or a thousand": (text(amounts=("1.234", "2.500")), "`decimal_mark`"),
    "two currencies": (text(amounts=("$1.50", "€2.50")), "`currency_rates`"),
    "ids through Excel": (text().replace(b"98765432109876543210", b"9.87654E+19"), "Excel"),
    "ids as workbook numbers": (workbook([(4012888888881880, *ROWS[0][1:])]), "Excel"),
    "a long number among a workbook's text ids": (
        workbook([(123456789012345678, *ROWS[0][1:]), ROWS[1]]),
        "Excel",
    ),
    "stray quotes": (
        MANY.replace(b"c1,m1,11", b'c1,"Bar,11').replace(b"m0,19", b'Pizza 12",19'),
        "stray quote",
    ),
    "stray quotes on neighbouring rows": (
        MANY.replace(b"c1,m1,11", b'c1,"Bar,11').replace(b"m2,12", b'Pizza 12",12'),
        "stray quote",
    ),
    "rows in quotes": (MANY + b'"a,2024-03-09,c,""Bar, Ltd"",1,"\n' * 9, "Text to Columns"),
    "two arrays": (b'{"sales": [{"a": 1}], "refunds": [{"a": 2}]}', "(sales, refunds)"),
    "unknown layout": (b"when,what\n1,2\n", "fraud init"),
    "renamed column": (text().replace(b"Amount", b"Amuont"), '"Amount" (did you mean "Amuont"?)'),
    "misspelt label": (f"{HEADER},Fruad\n1,2024-03-01,c,m,1,,0\n".encode(), 'did you mean "Fruad"'),
    "durations": (parquet(FRAME.with_columns(Amount=pl.duration(days=1))), "not plain values"),
    "an empty object": (b"{}", "neither a JSON object"),
    "a column twice": (
        f"{HEADER},Amount\n1,2024-03-01,c,m,1,,2\n".encode(),
        '2 columns called "Amount"',
    ),
    "another portfolio": (
        b"TRANSACTION_ID,TX_DATETIME,CUSTOMER_ID,TERMINAL_ID,TX_AMOUNT\n",
        "--home",
    ),
    "long line": (gzip.compress(MANY + b"x" * 2**21), "longer than 1 MiB"),
    "many columns": ((HEADER + ",x" * 2_000 + "\n").encode(), "over 2,000 columns"),
    "deep JSON": (b'{"Id":' + b"[" * 40 + b"]" * 40 + b"}\n", "over 32 levels"),
    "endless JSON": (b"[" * 100_000, "over 32 levels"),
    "many lines": (gzip.compress(b"\n" * 50_000_001, 1), "over 50,000,000 rows"),
    "zip in a zip": (zipped(a=zipped(b=MANY)), "inside another"),
}


@pytest.mark.parametrize("fault", REFUSALS)
def test_a_bad_or_ambiguous_file_is_refused_with_its_cause(home, fault):
    content, cause = REFUSALS[fault]
    home.configure(MAPPING)
    home.deliver("export.csv", content)
    assert cause in home.refusal()


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped(a=content, b=b"x")])
def test_an_archive_past_the_size_limit_is_refused(home, monkeypatch, pack):
    monkeypatch.setattr("fraud_assets.ingest.sources.MAX_FILE_BYTES", len(MANY) - 1)
    home.deliver("export", pack(MANY))
    assert "unpacks to over" in home.refusal()


MAPPED = {
    "split time": (
        'occurred_at = ["D", "T"]',
        "",
        "14.03.2024,21:30",
        "occurred_at",
        datetime(2024, 3, 14, 21, 30),
    ),
    "format": (
        'occurred_at = "D"',
        'time_format = "%m/%d/%Y %H.%M"',
        "03/04/2024 21.30,",
        "occurred_at",
        datetime(2024, 3, 4, 21, 30),
    ),
    "format without the seconds": (
        'occurred_at = "D"',
        'time_format = "%d/%m/%Y %H:%M:%S"',
        "03/04/2024 21:30,",
        "occurred_at",
        datetime(2024, 4, 3, 21, 30),
    ),
    "format with a shorter year": (
        'occurred_at = "D"',
        'time_format = "%d.%m.%Y %H:%M"',
        "03.04.24 21:30,",
        "occurred_at",
        datetime(2024, 4, 3, 21, 30),
    ),
    "time as a number": (
        'occurred_at = ["D", "T"]',
        "",
        "20240314,93000",
        "occurred_at",
        datetime(2024, 3, 14, 9, 30),
    ),
    "origin": (
        'occurred_at = "D"',
        'time_origin = 2024-03-01\ntime_unit = "h"',
        "1.5,",
        "occurred_at",
        datetime(2024, 3, 1, 1, 30),
    ),
    "minor units": ('amount = "D"', "minor_units = 2", "1999,", "amount", Decimal("19.99")),
    "negative debits": (
        'amount = "D"',
        "debits_are_negative = true",
        "(5.10),",
        "amount",
        Decimal("5.1"),
    ),
    "decimal mark": ('amount = "D"', 'decimal_mark = ","', "1.234,", "amount", Decimal(1234)),
    "currency": ('currency = "D"', "currency_rates = {USD = 0.5}", "usd,", "amount", Decimal(4)),
    "card of two columns": ('card_id = ["D", "T"]', "", "12,3", "card_id", "12/3"),
    "type words": ('type = "D"', 'reversal_words = ["Storno"]', "STORNO,", "type", "reversal"),
    "expiry": ('card_expires_on = "D"', "", "Feb-28,", "card_expires_on", date(2028, 2, 29)),
    "numeric extra": ("", 'extra = ["D"]', "7,", "d", 7.0),
    "coded extra": ("", 'extra = ["D"]\ncategorical = ["D"]', "7,", "d", "7"),
}


@pytest.mark.parametrize("case", MAPPED)
def test_what_a_mapping_can_express(home, case):
    column, setting, values, ours, expected = MAPPED[case]
    defaults = [
        line for line in ('occurred_at = "Time"', 'amount = "Amount"') if line[:6] != column[:6]
    ]
    home.configure(
        "\n".join(["[transactions]", setting, "[transactions.columns]", column, *defaults])
    )
    home.deliver("export.csv", "Time,Amount,D,T", f"2024-03-01,8,{values}")
    assert home.table("raw_transactions")[ours].to_list() == [expected]


def test_a_date_that_breaks_the_stated_format_is_not_read_the_other_way_round(home):
    home.configure(f'max_rejected_share = 0.5\n{MAPPING}[transactions]\ntime_format = "%d/%m/%Y"')
    home.deliver("export.csv", HEADER, "a,03/04/2024,c,m,1,", "b,03/14/2024,c,m,1,")
    assert home.table("rejected_rows")["line"].to_list() == [3]


def test_a_missing_value_does_not_make_text_of_a_numeric_extra(home):
    home.configure(f'{MAPPING}[transactions]\nextra = ["Risk"]')
    first, second = purchases(2)
    home.deliver("export.csv", f"{HEADER},Risk", f"{first},0.5", f"{second},NA")
    assert home.table("raw_transactions")["risk"].to_list() == [0.5, None]


def test_a_name_that_only_begins_like_a_readme_is_data(home):
    home.configure(MAPPING)
    home.deliver("LICENSE", "No data")
    home.deliver("licensees.csv", MANY)
    assert home.table("deliveries")["file"].to_list() == ["licensees.csv"]


def test_json_lines_read_in_stretches_keep_their_lines_and_late_keys(monkeypatch):
    monkeypatch.setattr(json_rows, "PART_CHARACTERS", 1)
    lines = ['{"a": 1, "b": null}', "", "[1]", "{}", '{"b": {"c": "x"}, "line": 5}', "oops", ""]
    table = json_rows.read_json_lines("\n".join(lines))
    assert dict(zip(table.headers, map(list, table.columns), strict=True)) == {
        "a": ["1", None],
        "b.c": [None, "x"],
        "line": [None, "5"],
    }
    assert (list(table.lines), [one.line for one in table.broken_lines]) == ([1, 5], [3, 6])


def test_a_footer_is_a_rejected_row_and_no_sign_of_a_cut(home):
    home.configure(MAPPING)
    home.deliver("export.csv", MANY + b"Total rows: 50")
    assert home.table("deliveries").select("rows_accepted", "rows_rejected").row(0) == (50, 1)


@pytest.mark.parametrize("address", ["4 Elm Rd, Flat 1\nLeeds, West, UK, 5", "Elm\nA, B, C, 55401"])
def test_a_quoted_value_may_hold_line_breaks_and_many_delimiters(address):
    content = f'Id,Time,Amount,Address\na,2024-03-01,1.50,"{address}"\nb,2024-03-02,2.50,Oak\n'
    table = read_table(content.encode(), "utf-8")
    assert (table.column("Address").to_list(), list(table.lines)) == ([address, "Oak"], [2, 4])


def test_a_refusal_says_how_to_do_without_a_shipped_layouts_column(home):
    header = "TRANSACTION_ID,TX_DATETIME,CUSTOMER_ID,TX_AMOUNT"
    home.deliver("export.csv", header, "1,2024-03-01,c,1")
    assert "set `merchant_id = false` under [transactions.columns]" in home.refusal()
    home.configure("[transactions.columns]\nmerchant_id = false")
    assert home.table("deliveries").select("layout", "rows_accepted").row(0) == ("handbook", 1)


def test_an_unreadable_optional_column_can_be_left_out(home):
    mapping = '[transactions.columns]\noccurred_at = "Time"\namount = "Sum"\ncard_expires_on = '
    home.configure(mapping + '"Expiry"')
    home.deliver("export.csv", "Time,Sum,Expiry", "2024-03-01,1,27-Apr")
    assert "set `card_expires_on = false`" in home.refusal()
    home.configure(mapping + "false")
    assert "card_expires_on" not in home.table("raw_transactions").columns


def test_a_stated_encoding_is_used(home):
    home.configure('encoding = "cp1252"' + MAPPING)
    home.deliver("export.csv", text().decode().encode("cp1252"))
    assert home.table("raw_transactions")["merchant_id"][0] == "Café, Bar"


def test_currencies_may_not_mix_across_files_either(home):
    home.configure(MAPPING)
    home.deliver("dollars.csv", text(amounts=("$1.50", "$2.50")))
    home.accept()
    home.deliver("euros.csv", text(amounts=("€1.50", "€2.50")))
    assert "earlier files" in home.refusal()


def test_local_times_follow_the_setting_and_not_the_host(home, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    try:
        home.configure('timezone = "Europe/Berlin"' + MAPPING)
        home.deliver(
            "export.csv", HEADER, "winter,2024-01-05 03:00,c,m,1,", "summer,2024-07-05 03:00,c,m,1,"
        )
        rows = home.table("cleaned_transactions")
    finally:
        monkeypatch.undo()
        time.tzset()
    assert rows["occurred_at"].dt.hour().to_list() == [2, 1]
    assert rows["local_time"].dt.hour().to_list() == [3, 3]


def test_accents_that_are_saved_as_separate_marks_are_the_same_letters():
    table = read_table(normalize("NFD", "Id,Händler\n1,Café\n").encode(), "utf-8")
    assert table.column("Händler").to_list() == ["Café"]
