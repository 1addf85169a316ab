"""Whole runs, through the command."""

import json

import polars as pl
import pytest

from tests.support import HEADER, MAPPING, add_feature, payment, purchases, theft

pytestmark = pytest.mark.slow


@pytest.mark.whole_runs
def test_the_built_in_data_runs_and_is_dropped_whole_by_the_first_real_file(home, fraud):
    result = fraud("run", "--home", home.root)
    assert result.code == 0, result.output
    assert "built-in" in result.output
    model = home.query("from evaluation where role = 'candidate'").row(0, named=True)
    assert 0.3 < model["average_precision"] < 0.9
    assert home.value("select count(*) from alerts where len(reasons) = 3") > 0

    home.configure(MAPPING)
    home.deliver("export.csv", HEADER, *purchases(30))
    assert fraud("load", "--home", home.root).code == 0
    assert home.value("select count(*) from features") == 30
    assert "scores" not in home.query("show tables")["name"]
    assert not (home.pages / "index.html").exists()
    assert list(home.root.rglob("model.json")) == []


def test_every_column_has_a_comment_and_the_counts_add_up(trained_once, small_simulation):
    columns = trained_once.query("from duckdb_columns() where not internal")
    assert columns["table_name"].n_unique() >= 15
    assert columns.filter(pl.col("comment").is_null()).is_empty()
    total = trained_once.value("select sum(frauds + genuine + not_known)::int from monitoring")
    assert total == small_simulation.transactions.height


def test_a_night_with_nothing_new_trains_nothing_and_changes_no_score(trained, fraud):
    before = trained.query("from scores")
    assert fraud("run", "--home", trained.root).code == 0
    assert trained.value("select outcome from candidate") == "unchanged"
    assert trained.query("from scores").equals(before)


def test_each_row_of_a_later_file_is_scored_by_a_model_that_had_not_seen_it(
    home, fraud, small_simulation
):
    rows, reports = small_simulation.transactions, small_simulation.reports
    cut = rows["authorised_at"].quantile(0.6)
    first_scores = None
    for name, is_part in (("train", pl.Expr.le), ("test", pl.Expr.gt)):
        rows.filter(is_part(pl.col("authorised_at"), cut)).write_parquet(
            home.inbox / f"{name}.parquet"
        )
        reports.filter(is_part(pl.col("reported_at"), cut)).write_parquet(
            home.inbox / f"{name}-reports.parquet"
        )
        assert fraud("run", "--home", home.root).code == 0
        first_scores = home.query("from scores") if first_scores is None else first_scores
    scored = home.query("from cleaned_transactions left join scores using (transaction_id)")
    test_rows = scored.filter(pl.col("occurred_at") > cut)
    assert test_rows["score"].null_count() == 0
    # The champion of the first run, and then the twin of the second, since weeks have gone by.
    twin_as_of = home.value("select as_of from evaluation where role = 'candidate'")
    assert (
        test_rows["model_version"] == 2 + (test_rows["occurred_at"] >= twin_as_of).cast(int)
    ).all()
    assert home.value("select model_version from champion where is_champion") == 4
    assert home.query("from scores").head(first_scores.height).equals(first_scores)


def test_with_too_few_frauds_the_warehouse_is_still_built(home, fraud):
    home.configure(MAPPING)
    home.deliver(
        "export.csv",
        f"{HEADER},Fraud",
        *(f"{line},{int(n % 100 == 0)}" for n, line in enumerate(purchases(900))),
    )
    result = fraud("run", "--home", home.root)
    assert result.code == 0
    assert "20 are needed" in result.output
    assert home.value("select count(*) from features") == 900
    assert "20 are needed" in (home.pages / "index.html").read_text()


def test_a_refused_file_fails_each_command_while_the_others_load_and_are_scored(
    trained, fraud, small_simulation
):
    more = small_simulation.transactions.tail(50).with_columns(auth_id="new" + pl.col("auth_id"))
    trained.deliver("cut.csv", more.write_csv().encode()[:-60])
    trained.deliver("whole.csv", more.write_csv().encode())
    result = fraud("run", "--home", trained.root)
    assert result.code == 1
    assert result.output.count("cut.csv was refused") == 1
    assert trained.value("select count(*) from scores where transaction_id like 'new%'") == 50
    again = fraud("load", "--home", trained.root)
    assert (again.code, again.output.count("cut.csv was refused")) == (1, 1)
    (trained.inbox / "cut.csv").unlink()
    assert fraud("run", "--home", trained.root).code == 0


def test_a_first_file_that_is_refused_does_not_bring_the_built_in_data(home, fraud):
    home.deliver("export.csv", "when,how much", "today,5")
    for _ in range(2):
        result = fraud("run", "--home", home.root)
        assert result.code == 1
        assert "fraud init" in result.output
    assert not home.built_in.exists()


def test_a_new_sql_column_retrains_and_shows_before_and_after(trained, fraud):
    add_feature(trained, "-- a round amount\namount % 10 = 0 as is_round")
    assert "before → after: average precision" in fraud("run", "--home", trained.root).output
    comment = "select distinct comment from duckdb_columns() where column_name = 'is_round'"
    assert trained.value(comment) == "A round amount."
    assert trained.value("select model_version from candidate") == 3


def test_a_blocking_check_publishes_nothing(trained, fraud):
    published = trained.warehouse.resolve()
    add_feature(trained, "avg(amount) over () as mean_amount")
    result = fraud("run", "--home", trained.root)
    assert result.code == 1
    assert "mean_amount" in result.output
    assert "Nothing was published" in result.output
    assert trained.warehouse.resolve() == published


def test_forgetting_a_file_retires_its_models_and_the_inbox_does_not_bring_it_back(trained, fraud):
    result = fraud("forget", trained.inbox / "fraud_reports.csv", "--home", trained.root)
    assert result.code == 0
    assert "forgotten" in result.output
    assert trained.value("select count(*) from labels") == 0
    assert trained.value("select count(*) from champion where is_champion") == 0
    assert fraud("forget", "transactions.csv", "--home", trained.root).code == 0
    assert trained.value("select count(*) from features") == 0
    assert trained.value("select count(*) from scores") == 0


def test_forgetting_an_overlapping_file_leaves_the_decisions_on_the_others_rows(
    trained, fraud, small_simulation
):
    rows = small_simulation.transactions.tail(9).with_columns(auth_id="new" + pl.col("auth_id"))
    trained.deliver("first.csv", rows.head(6).write_csv().encode())
    second = trained.deliver("second.csv", rows.write_csv().encode())
    assert fraud("run", "--home", trained.root).code == 0
    new_scores = "from scores where transaction_id like 'new%' order by transaction_id"
    decided = trained.query(new_scores)
    assert fraud("forget", second, "--home", trained.root).code == 0
    assert trained.query(new_scores).equals(decided.head(6))


def test_nothing_is_built_on_tables_that_predate_a_setting(trained, fraud):
    trained.configure('label_delay = "3d"')
    result = fraud("backtest", "--home", trained.root)
    assert result.code == 1
    assert "Run `fraud run` first" in result.output


@pytest.mark.parametrize("command", ["backtest", "compare"])
def test_no_study_uses_features_that_predate_their_sql(trained, fraud, command):
    add_feature(trained, "amount % 10 = 0 as is_round")
    result = fraud(command, "--home", trained.root)
    assert (result.code, "Run `fraud run` first" in result.output) == (1, True)


def test_a_stray_date_moves_no_day_and_the_alerts_of_a_night_include_yesterdays(
    trained, fraud, small_simulation
):
    days, health = trained.query("select day from monitoring"), trained.query("from health")
    strays = [payment(0, authorised_at=f"{day} 00:00:00") for day in ("1970-01-02", "2026-01-01")]
    strays[1]["auth_id"] = "other"
    pl.DataFrame(strays).write_csv(trained.inbox / "strays.csv")
    assert "2 transactions are dated far" in fraud("run", "--home", trained.root).output
    assert trained.query("select day from monitoring").equals(days)
    assert trained.query("from health")["passed"].equals(health["passed"])

    yesterday = theft("C000002", -7_200)
    pl.DataFrame([*yesterday, payment(7_200)]).write_csv(trained.inbox / "until two.csv")
    assert fraud("run", "--home", trained.root).code == 0
    assert '"C000002"' in (trained.pages / "alerts.csv").read_text()


def test_the_data_pages_totals_are_those_of_sql(home, fraud):
    home.configure(MAPPING)
    home.deliver("export.csv", HEADER, *purchases(30), "back,2024-03-03,c1,m1,-11.50,")
    assert fraud("load", "--home", home.root).code == 0
    page = (home.pages / "data.html").read_text()
    assert home.value("select sum(amount) from cleaned_transactions") == 738.5
    assert (">738.50<" in page, ">750.00<" in page, ">761.50<" in page) == (True, True, False)


def test_extra_columns_may_have_the_names_that_our_queries_use(home, fraud, small_simulation):
    names = [
        "Model Version",
        "First At",
        "Seconds",
        "Score",
        "Day",
        "Hour",
        "Weight",
        "Size",
        "Level",
        "Source",
        "Group",
        "Rows",
        'a "b"; --',
    ]
    home.configure(f"[transactions]\nextra = {json.dumps(names)}")
    rows = small_simulation.transactions.with_columns(**dict.fromkeys(names, "entry_mode"))
    rows.write_parquet(home.inbox / "export.parquet")
    small_simulation.reports.write_parquet(home.inbox / "reports.parquet")
    result = fraud("run", "--home", home.root)
    assert result.code == 0, result.output
    assert home.value("select count(*) from feature_definitions where \"group\" = 'extra'") == len(
        names
    )
    assert home.value("select count(*) from alerts") > 0


def test_the_backtest_command(trained, fraud):
    result = fraud("backtest", "--home", trained.root, "--folds", 2, "--test-days", 10)
    assert result.code == 0, result.output
    assert "average precision" in result.output
    assert trained.query("select distinct fold from backtest_scores order by 1")[
        "fold"
    ].to_list() == [1, 2]
    assert (
        "must lie within"
        in fraud("backtest", "--home", trained.root, "--test-from", "1999-01-01").output
    )


def test_sql_is_read_only(trained_once, fraud):
    assert (
        "transaction_id" in fraud("sql", "from alerts limit 1", "--home", trained_once.root).output
    )
    result = fraud("sql", "drop table alerts", "--home", trained_once.root)
    assert result.code == 1
    assert "read-only" in result.output


def test_a_home_of_a_later_format_is_refused(trained, fraud):
    trained.stamp.write_text("99")
    assert "Upgrade" in fraud("run", "--home", trained.root).output


@pytest.mark.whole_runs
def test_the_report_opens_offline_with_charts_and_text_from_files_stays_text(
    trained, fraud, page, small_simulation
):
    markup = "<img src=x onerror=alert(1)>'; drop table scores; --"
    alerted = trained.value(
        "select transaction_id from alerts order by day desc, score desc limit 1"
    )
    correction = small_simulation.transactions.filter(auth_id=alerted).with_columns(
        merchant=pl.lit(markup)
    )
    correction.write_csv(trained.inbox / "<b>correction.csv")
    assert fraud("run", "--home", trained.root).code == 0
    page.set_viewport_size({"width": 380, "height": 800})
    for name, charts in {"index": 6, "model": 3, "data": 12}.items():
        page.goto((trained.pages / f"{name}.html").as_uri())
        assert page.locator("svg").count() >= charts
        assert page.get_by_text(markup).count() >= (name != "model")
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_views_and_the_export_agree_with_the_tables(trained_once, fraud, small_simulation):
    home, frauds = trained_once, small_simulation.reports.height
    assert (
        home.value("select count(*) from transaction_details")
        == small_simulation.transactions.height
    )
    assert home.value("select sum(frauds)::int from daily_fraud") == frauds
    assert home.value("select sum(frauds)::int from riskiest_merchants") == frauds
    busiest, count = home.query("select day, alerts from monitoring order by alerts desc").row(0)
    assert (
        len(fraud("alerts", "--day", busiest, "--home", home.root).output.splitlines())
        == 1 + count
        > 1
    )


def test_the_profile_counts_every_column_and_shows_only_stored_values(home, fraud):
    home.configure(MAPPING.replace('type = "Type"', 'type = "Type"\ncategory = "Blank"'))
    home.deliver(
        "export.csv",
        f"{HEADER},Name,Blank",
        *(f"{line},Person{n % 2}," for n, line in enumerate(purchases(30))),
    )
    assert fraud("run", "--home", home.root).code == 0
    profile = {name: rest for name, *rest in home.query("from profile").rows()}
    assert profile["Amount"] == ["amount", 0, 30, "10.5", "39.5"]
    assert profile["Name"] == [None, 0, 2, None, None]
    assert "Always empty: Blank" in (home.pages / "data.html").read_text()
    assert home.holds("Person0") == []
