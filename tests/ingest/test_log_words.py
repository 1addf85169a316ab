"""The words of a processor's log are known, listed by the user, or asked about."""

import pytest

from fraud_assets.base.errors import FraudError
from tests.logs import COLUMNS, HEADER, auth, by_id, clearing, configure, row
from tests.support import VISA, add_feature

WITHOUT_RESPONSE = COLUMNS.replace('response = "Response"\n', "")


def many(count=200):
    return [auth(f"t{n}", n / 100, 5) for n in range(count)]


def test_common_types_are_known_in_any_spelling(home):
    configure(home, 'other_words = ["Top-up"]\nreversal_words = ["Refund"]')
    types = {
        **dict.fromkeys(("AUTH", "Authorisation", "0100", "100", "pre-auth"), "purchase"),
        **dict.fromkeys(("Settlement", "capture", "authorization.clearing"), "clearing"),
        **dict.fromkeys(("authorization.reversal", "Void", "0420", "REFUND"), "reversal"),
        "Return": "refund",
        "TOP-UP": "top-up",
        "ATM": "atm",
    }
    home.deliver("a.csv", HEADER, *(row(f"t{n}", word, n, 5) for n, word in enumerate(types)))
    assert home.table("raw_transactions")["type"].to_list() == list(types.values())


@pytest.mark.parametrize(
    ("settings", "approvals", "declines"),
    [
        ("", ["00", "10", "85", "Approved", "PENDING", ""], ["05", "N7", "DECLINED", "refused"]),
        ("", ["0", "10"], ["5", "1", "51"]),
        ('approved_words = ["00", "ok"]', ["0", "000", "OK"], ["10", "approved", "odd"]),
    ],
)
def test_responses(home, settings, approvals, declines):
    configure(home, settings)
    responses = [*approvals, *declines]
    home.deliver(
        "a.csv", HEADER, *(auth(f"t{n}", n, 5, response=r) for n, r in enumerate(responses))
    )
    found = home.table("raw_transactions")["is_declined"].to_list()
    assert found == [one in declines for one in responses]


def test_a_clearings_own_status_word_does_not_decline_it(home):
    configure(home, 'approved_words = ["approved"]')
    rows = auth("a", 0, 5, response="approved"), clearing("a", 1, 6, response="booked")
    home.deliver("a.csv", HEADER, *rows)
    assert by_id(home.table("payments"), "spend") == {"a": 6}


@pytest.mark.parametrize(
    ("odd", "named"),
    [
        ({"kind": "Advice", "response": "00"}, ('"advice"', "ignored_words")),
        ({"kind": "auth", "response": "Referred"}, ('"referred"', "approved_words")),
        ({"kind": f"x {VISA[:7]}", "response": "00"}, ("3 of its rows",)),
    ],
)
def test_an_unknown_word_on_a_real_share_is_asked_about(home, odd, named):
    configure(home)
    home.deliver(
        "a.csv", HEADER, *many(), *(row(f"x{n}", days=1, amount=5, **odd) for n in range(3))
    )
    reason = home.refusal()
    assert all(one in reason for one in named)
    assert VISA[:7] not in reason


def test_ones_and_zeros_may_mean_either(home):
    configure(home)
    home.deliver("a.csv", HEADER, auth("a", 0, 5, response="1"), auth("b", 0, 5, response="0"))
    assert "approved_words" in home.refusal()


def test_a_rare_unknown_type_keeps_its_word_and_a_rare_response_rejects_its_row(home):
    configure(home)
    home.deliver("a.csv", HEADER, *many(), row("x", "Odd", 1, 5), auth("y", 1, 5, response="odd"))
    assert by_id(home.table("raw_transactions"), "type")["x"] == "odd"
    assert "approved_words" in home.table("rejected_rows")["reason"].item()


def test_ignored_rows_are_counted_and_need_not_be_readable(home):
    configure(home, 'ignored_words = ["Balance inquiry"]')
    inquiry = row("b", "BALANCE INQUIRY", 0, "none")
    home.deliver("a.csv", HEADER, auth("a", 0, 5), inquiry)
    home.deliver("b.csv", HEADER, inquiry)
    counts = home.table("deliveries")["rows_read", "rows_accepted", "rows_rejected", "rows_ignored"]
    assert counts.rows() == [(2, 1, 0, 1), (1, 0, 0, 1)]
    assert home.table("cleaned_transactions").height == 1


@pytest.mark.parametrize(
    ("header", "words", "is_asked"),
    [
        ("Response", ["00", "51"], True),
        ("Status", ["succeeded", "failed"], True),
        ("Column 8", ["Approved", "Declined"], True),
        ("Approved", ["true", "false"], True),
        ("card_auth_status", ["APPROVED", "DECLINED"], True),
        ("response_description", ["Approved", "Do not honor"], True),
        ("DE039_Response_Code", ["00", "51"], True),
        ("Status", ["A", "D"], True),
        ("decline_reason", ["", "expired"], True),
        ("action", ["insert", "update"], False),
        ("address_check", ["accepted", "rejected"], False),
        ("Status", ["approved", "approved"], False),
        ("State", ["NY", "OK"], False),
        ("3DS result", ["success", "rejected"], False),
    ],
)
def test_an_unmapped_column_that_shows_declines_is_asked_about(home, header, words, is_asked):
    configure(home, columns=WITHOUT_RESPONSE)
    rows = (auth(f"t{n}", n, 5, response=word) for n, word in enumerate(words))
    home.deliver("a.csv", HEADER.replace("Response", header), *rows)
    if is_asked:
        assert f'`response = "{header}"`' in home.refusal()
        configure(home, columns=COLUMNS.replace('"Response"', "false"))
    assert home.table("cleaned_transactions")["is_declined"].to_list() == [False, False]


@pytest.mark.parametrize("value", ["{declined}", "{code}"])
def test_an_extra_column_that_tells_the_declines_is_refused_by_any_name(home, value):
    configure(home, 'extra = ["Note", "Settlement currency"]')
    rows = [auth(f"t{n}", n / 9, 5, response="05" if n % 3 else "00") for n in range(90)]
    notes = [value.format(declined=n % 3 > 0, code="" if n % 3 else f"x{n}") for n in range(90)]
    header = f"{HEADER},Settlement currency,Note"
    home.deliver(
        "a.csv", header, *(f"{one},USD,{note}" for one, note in zip(rows, notes, strict=True))
    )
    assert '"Note" holds a response' in home.refusal()
    home.deliver("a.csv", header, *(f"{one},USD,{n % 2}" for n, one in enumerate(rows)))
    assert home.table("raw_transactions").height == 90


def test_a_card_number_among_few_original_ids_is_masked(home):
    configure(home)
    home.deliver("a.csv", HEADER, *many(5), row("f", "refund", 1, 5, of=VISA))
    assert by_id(home.table("raw_transactions"), "original_id")["f"] == "****1881"


def test_emails_are_refused_as_customers(home):
    configure(home, columns=COLUMNS.replace("type =", 'customer_id = "Who"\ntype ='))
    home.deliver("a.csv", f"{HEADER},Who", f"{auth('a', 0, 5)},ada@example.org")
    assert "map it as `email`" in home.refusal()


def test_an_unmapped_column_that_shows_clearings_is_asked_about(home):
    configure(home, columns=COLUMNS.replace('type = "Type"\n', ""))
    home.deliver("a.csv", HEADER, auth("a", 0, 5), clearing("b", 1, 5))
    assert '`type = "Type"`' in home.refusal()


def test_negative_clearings_are_refunds_unless_the_processor_writes_all_so(home):
    configure(home)
    home.deliver(
        "a.csv", HEADER, auth("a", 0, 5), *(clearing(f"c{n}", n, -2, of="a") for n in (1, 2))
    )
    assert "clearings_are_negative" in home.refusal()
    configure(home, "clearings_are_negative = true")
    home.deliver(
        "b.csv", HEADER, *(clearing(own, 3, one, of="a") for own, one in (("d", -2), ("e", 1)))
    )
    assert by_id(home.table("payments"), "spend") == {"a": 5, "e": 0}


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("Settled amount", "5"),
        ("State", "DECLINED"),
        ("Decline reason", ""),
        ("auth_response", "00"),
        ("approval_code", "A1"),
        ("posted_date", ""),
        ("Status", "SETTLED"),
    ],
)
def test_what_is_known_only_afterwards_is_no_extra_column(home, header, value):
    configure(home, f'extra = ["{header}"]')
    home.deliver("a.csv", f"{HEADER},{header}", f"{auth('a', 0, 5)},{value}")
    assert "Take it out of `extra`" in home.refusal()


@pytest.mark.parametrize("column", ["is_declined", "response = '00'", "settled_amount - amount"])
def test_nor_a_sql_feature(home, column):
    configure(home)
    home.deliver("a.csv", HEADER, auth("a", 0, 5))
    home.accept()
    add_feature(home, f"{column} as mine")
    with pytest.raises(FraudError, match="not known yet when a payment is scored"):
        home.load()


def test_addresses_are_stored_as_tokens_that_a_user_can_look_up(home, fraud):
    configure(home, columns=COLUMNS.replace("type =", 'ip_address = "IP"\nemail = "Mail"\ntype ='))
    people = ["2001:DB8:0:0::1,Ada@Example.org", "2001:db8::1,ada@example.org", "192.0.2.7,"]
    home.deliver(
        "a.csv",
        f"{HEADER},IP,Mail",
        *(f"{auth(f't{n}', n, 5)},{one}" for n, one in enumerate(people)),
    )
    home.accept()
    home.load()
    assert home.holds("2001:", "example.org", "192.0.2.7") == []
    for column, value, found in (
        ("email", " ADA@example.org", 2),
        ("ip_address", "::ffff:192.0.2.7", 1),
    ):
        output = fraud("lookup", column, value, "--home", home.root).output
        token = output.split()[1]
        assert f"{found} transactions" in output
        assert (
            home.value(f"select count(*) from cleaned_transactions where {column} = '{token}'")
            == found
        )


def test_an_extra_column_keeps_a_name_that_the_mapping_leaves_free(home):
    configure(home, 'extra = ["Device ID"]')
    home.deliver("a.csv", f"{HEADER},Device ID", f"{auth('a', 0, 5)},7")
    home.accept()
    home.load()
    assert home.value("select device_id from features") == 7
