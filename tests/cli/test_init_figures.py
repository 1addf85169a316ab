"""What `fraud init` proposes and advises leads to the right times and totals."""

from datetime import datetime

MAPPING = '[transactions.columns]\noccurred_at = "Time"\namount = "Amount"\n'


def test_the_preview_counts_refunds_as_money_back_and_a_corrected_row_once(home, fraud):
    file = home.deliver(
        "export.csv",
        "Auth Code,Time,Card,Amount,Is Refund",
        *(f"10000{n},2024-03-01 0{n}:00:00,c1,10.00,false" for n in range(9)),
        "200000,2024-03-02 00:00:00,c1,4.00,true",
        "100000,2024-03-01 00:00:00,c1,15.00,false",
    )
    output = fraud("init", file, "--home", home.root).output
    assert "purchase: 9, for 95.00" in output
    assert "money back: 1, for 4.00" in output


def test_a_zone_abbreviation_is_named_and_then_read_with_its_own_offset(home):
    home.configure(MAPPING)
    times = ["2024-11-03 01:30:00 EDT", "2024-11-03 1:30 AM EST", "2024-11-03 07:00:00 UTC"]
    home.deliver("export.csv", "Time,Amount", *(f"{one},1.50" for one in times))
    reason = home.refusal()
    assert "zone abbreviation EDT" in reason
    step = 'timezone = "America/New_York"'
    assert step in reason
    home.configure(f"{step}\n{MAPPING}")
    assert home.table("raw_transactions")["occurred_at"].to_list() == [
        datetime(2024, 11, 3, *clock) for clock in ((5, 30), (6, 30), (7, 0))
    ]
