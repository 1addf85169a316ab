import polars as pl

from fraud_assets.simulation.files import simulate


def test_the_seed_decides_everything():
    first, again, other = (simulate(cards=50, days=30, seed=seed) for seed in (1, 1, 2))
    assert first.transactions.equals(again.transactions)
    assert first.reports.equals(again.reports)
    assert not first.transactions.equals(other.transactions)


def test_frauds_are_rare_reported_late_and_change_part_way(small_simulation):
    rows, reports = small_simulation.transactions, small_simulation.reports
    frauds = rows.join(reports, left_on="auth_id", right_on="reported_auth_id")
    assert 0.002 < frauds.height / rows.height < 0.02
    lag = (frauds["reported_at"] - frauds["authorised_at"]).dt.total_days()
    assert lag.median() < 7 < lag.max()
    halves = frauds.group_by(pl.col("authorised_at") > rows["authorised_at"].median()).agg(
        pl.mean("amount")
    )
    before, after = halves.sort("authorised_at")["amount"]
    assert before > 2 * after


def test_the_command_writes_files_that_load_and_overwrites_nothing(home, fraud):
    assert fraud("simulate", home.inbox, "--cards", 100, "--days", 30).code == 0
    assert fraud("simulate", home.inbox).code == 1
    rows = home.table("cleaned_transactions")
    assert rows["card_id"].n_unique() <= 100
    assert rows["is_multi_swipe"].sum() > 0
    assert rows["is_reversal"].sum() == rows["reverses_id"].count() > 0
