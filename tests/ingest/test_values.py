"""What is written in a supported form reads back equal or is refused, and is never changed."""

import re
import tomllib
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fraud_assets.base.errors import BadFile
from fraud_assets.ingest.reading import check_readable
from fraud_assets.ingest.values import numbers
from fraud_assets.ingest.values.times import TimeReader
from fraud_assets.settings.mappings import FileMapping
from tests.mapping import mapped

NOTATIONS = [(".", ""), (".", ","), (".", "'"), (".", " "), (",", ""), (",", "."), (",", "\u202f")]
CURRENCIES = ["{}", "${}", "{} €", "EUR {}", "{}CHF", "kr. {}", "R$ {}", "{} zł"]
NEGATIVES = ["-{}", "{}-", "({})", "−{}", "- {}", "{} CR"]
DATES = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%-m/%-d/%y"),
    *("%d.%m.%y", "%m-%d-%y", "%y-%m-%d", "%y/%m/%d", "%y%m%d", "%d%m%y", "%d%m%Y", "%m%d%Y"),
    *("%d %b %Y", "%d-%b-%y", "%B %-d, %Y", "%a, %d %b %Y"),
]
CLOCKS = [" %H:%M:%S", "T%H:%M:%S.%f", " %-H:%M:%S", " %I:%M:%S %p", " %H%M%S", "T%H:%M:%S%z"]
MOMENTS = st.datetimes(datetime(2001, 1, 1), datetime(2025, 12, 31)).map(
    lambda moment: moment.replace(microsecond=0)
)


def read_amounts(texts, mark):
    column = pl.Series("Amount", texts)
    mark = mark or numbers.find_decimal_mark([column], None)
    read = numbers.read_number(column, mark).fill_null(numbers.read_marked(column, mark))
    return numbers.as_money(read).to_list()


def read_times(texts, time_format=None):
    column = pl.Series("Time", texts)
    reader = TimeReader(FileMapping.model_construct(time_format=time_format), "", "UTC", [column])
    return reader.instants(column).to_list()


@settings(max_examples=150)
@given(
    st.lists(st.integers(-(10**6), 10**6) | st.integers(-(10**17), 10**17), min_size=1, max_size=3),
    st.integers(0, 3),
    *map(st.sampled_from, (NOTATIONS, CURRENCIES, NEGATIVES)),
)
@example([10**16 - 1], 3, NOTATIONS[0], "{}", "-{}")
def test_amounts(counts, decimals, notation, currency, negative):
    amounts = [Decimal(count).scaleb(-decimals) for count in counts]
    marks = str.maketrans({".": notation[0], ",": notation[1]})
    texts = [
        (negative if one < 0 else "{}").format(currency.format(f"{abs(one):,f}".translate(marks)))
        for one in amounts
    ]
    for amount, read in zip(amounts, read_amounts(texts, notation[0]), strict=True):
        assert read == amount or (read is None and abs(amount) >= 10**12)
    with suppress(BadFile):
        for amount, read in zip(amounts, read_amounts(texts, None), strict=True):
            assert read in (amount, None)


@pytest.mark.parametrize("text", ["12€50", "1ABC2", "0,123", "1,2,3", "(-5)", "5 CR DR", "1_000"])
def test_what_only_resembles_an_amount_is_none(text):
    assert read_amounts([text], ".") == [None]


@settings(max_examples=150)
@given(
    st.lists(MOMENTS, min_size=1, max_size=3),
    *map(st.sampled_from, (DATES, CLOCKS, [0, 60, -210, 345])),
)
def test_times(moments, date_form, clock_form, minutes_east):
    east = timedelta(minutes=minutes_east if "%z" in clock_form else 0)
    local = [(one + east).replace(tzinfo=timezone(east)) for one in moments]
    texts = [one.strftime(date_form + clock_form) for one in local]
    assert read_times(texts, date_form + clock_form) == moments
    with suppress(BadFile):
        for moment, read in zip(moments, read_times(texts), strict=True):
            assert read in (moment, None)


def times_of(times, columns=None, **mapping):
    lines = "".join(f"{number};{one};1\n" for number, one in enumerate(times))
    file = mapped(f"Id;Time;Amount\n{lines}", columns, **mapping)
    check_readable(file, 0)
    return file.typed["occurred_at"].to_list()


@pytest.mark.parametrize(
    ("written", "stated", "readings"),
    [
        ("23-04-17 08:15", None, [(2017, 4, 23), (2023, 4, 17)]),
        ("230417 081500", None, [(2017, 4, 23), (2023, 4, 17)]),
        ("05.04.2023 08:15", "%m/%d/%Y %H:%M", [(2023, 4, 5), (2023, 5, 4)]),
        ("05/04/23 08:15", None, [(2023, 4, 5), (2023, 5, 4), (2005, 4, 23)]),
    ],
)
def test_each_pattern_that_a_refusal_offers_works(written, stated, readings):
    with pytest.raises(BadFile) as refusal:
        times_of([written], **({"time_format": stated} if stated else {}))
    offered = re.findall(r'"(%.*?)"', str(refusal.value).partition(" Set ")[2])
    assert [times_of([written], time_format=one)[0] for one in offered] == [
        datetime(*day, 8, 15) for day in readings
    ]


def test_a_short_year_is_last_where_it_cannot_be_first():
    assert times_of(["03/14/24", "03/02/24"]) == [datetime(2024, 3, 14), datetime(2024, 3, 2)]


@pytest.mark.parametrize("count", ["45352.75", "45352,75", "1709316000", "1709316000000"])
def test_the_settings_that_a_refusal_offers_for_counted_times_work(count):
    with pytest.raises(BadFile, match="Its values look like") as refusal:
        times_of([count])
    advice = tomllib.loads("\n".join(re.findall(r"`(\w+ = .*?)`", str(refusal.value))))
    assert times_of([count], **advice) == [datetime(2024, 3, 1, 18)]


@pytest.mark.parametrize(
    ("clocks", "hours"),
    [
        ("01:30 02:30 02:00 02:45 03:00", [-0.5, 0.5, 1, 1.75, 2]),
        ("03:00 02:45 02:00 02:30 01:30", [2, 1.75, 1, 0.5, -0.5]),
        ("01:30 02:00 02:30 03:00", [-0.5, 0, 0.5, 2]),
        ("01:30 01:00 02:30 02:00 03:00 04:00", [-0.5, -1, 0.5, 0, 2, 3]),
        ("01:30+02 02:30+02 02:00+02 03:00+01", [-0.5, 0.5, 0, 2]),
    ],
)
def test_rows_in_time_order_show_the_second_pass_of_a_repeated_hour(clocks, hours):
    written = [f"2024-10-27 {clock}" for clock in clocks.split()]
    times = times_of(written, {"transaction_id": "Id"}, timezone="Europe/Berlin")
    assert times == [datetime(2024, 10, 27) + timedelta(hours=one) for one in hours]


def column_of(ours, values, **mapping):
    lines = "".join(f"2024-03-01,1,{value}\n" for value in values)
    file = mapped(f"Time,Amount,Theirs\n{lines}", {ours: "Theirs"}, **mapping)
    return file.accepted()[ours].to_list()


@pytest.mark.parametrize(
    "written",
    ["2802 1105", "0228 0511", "228 511", "202802 201105", "022028 052011", "02/28 2011-05-09"],
)
def test_an_expiry_is_a_month_in_the_order_that_the_column_proves(written):
    assert column_of("card_expires_on", written.split()) == [date(2028, 2, 29), date(2011, 5, 31)]


def test_an_expiry_that_reads_both_ways_is_asked_about():
    with pytest.raises(BadFile, match="expiry_format"):
        column_of("card_expires_on", ["1105"])
    assert column_of("card_expires_on", ["1105"], expiry_format="YYMM") == [date(2011, 5, 31)]
    assert column_of("card_expires_on", ["1105"], expiry_format="MMYY") == [date(2005, 11, 30)]


def test_a_cvv_that_was_not_checked_is_not_known_and_its_row_is_kept():
    written = ["M", "N", "P", "u", "S", "pass", "fail", "yes", "what"]
    assert column_of("cvv_matches", written) == [True, False, None, None, None, True, False, True]


ZONES = st.sampled_from(["", "Z", "+05:30", "-08:00", "+19:00"])
MOMENTS = st.datetimes(datetime(2024, 3, 9), datetime(2024, 3, 11)) | st.datetimes(
    datetime(1000, 1, 1), datetime(2999, 1, 1)
)


@settings(max_examples=60)
@given(MOMENTS, st.sampled_from("T "), st.sampled_from(["seconds", "microseconds"]), ZONES)
def test_a_time_alone_reads_as_it_does_among_others(moment, parting, precision, zone):
    texts = pl.Series("t", [moment.isoformat(parting, precision) + zone] * 2)
    reader = TimeReader(FileMapping(), "transactions", "America/New_York", [texts])
    assert reader.instants(texts[:1]).to_list() == reader.instants(texts)[:1].to_list()


@settings(max_examples=100)
@given(st.integers(-(10**15), 10**15), st.sampled_from([1, 100, 1_000, 10_000]))
def test_an_amount_alone_reads_as_it_does_among_others(count, parts):
    amounts = pl.Series([count / parts] * 2)
    assert numbers.as_money(amounts[:1])[0] == numbers.as_money(amounts)[0]
