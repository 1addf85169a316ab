"""Nights across the simulator's change of pattern, with nobody watching."""

from datetime import timedelta
from getpass import getuser

import polars as pl
import pytest
from sklearn.metrics import average_precision_score

from fraud_assets.modeling.model import Model
from fraud_assets.records.records import Records
from fraud_assets.simulation.files import START, simulate
from tests.support import copy_home

DAYS, CHANGE = 200, 100


class Issuer:
    def __init__(self, home, fraud):
        self.home, self.fraud, self.today = home, fraud, 0
        self.simulation = simulate(cards=700, days=DAYS, seed=4, as_log=False)

    def night(self, day):
        """Delivers what has happened since the last night, and runs."""
        files = {
            "authorised_at": self.simulation.transactions,
            "reported_at": self.simulation.reports,
        }
        for time, rows in files.items():
            is_new = (pl.col(time) - START).dt.total_days().is_between(self.today, day - 1)
            rows.filter(is_new).write_parquet(self.home.inbox / f"{day}-{time}.parquet")
        self.today = day
        result = self.fraud("run", "--home", self.home.root)
        assert result.code == 0, result.output

    def drift(self):
        return self.home.query("select passed, message from health where name = 'drift'").row(0)

    def champion(self):
        return self.home.value("select model_version from champion where is_champion")

    def assert_decided_as_the_backtest_does(self, start, days):
        folds = ("--test-from", START + timedelta(days=start), "--test-days", days, "--folds", 1)
        assert self.fraud("backtest", *folds, "--home", self.home.root).code == 0
        both = self.home.query(
            "select is_fraud, scores.score, tested.score as tested "
            "from backtest_scores as tested left join scores using (transaction_id)"
        )
        # A few features differ, since the night cannot yet trust the silence of the last hours.
        assert (both["score"] == both["tested"]).mean() > 0.8
        decided, tested = (
            average_precision_score(both["is_fraud"], both[name]) for name in ("score", "tested")
        )
        assert decided == pytest.approx(tested, abs=0.01)

    def scores_by(self, version, rows):
        return Model.load(self.home.records / f"models/{version:06}").score(rows)["score"]


@pytest.mark.slow
def test_nights_across_a_change_of_pattern(home, fraud, tmp_path, webhook):
    home.configure(f'webhook_url = "{webhook.url}"')
    issuer = Issuer(home, fraud)
    for day in (80, 90, CHANGE):
        issuer.night(day)
        passed, message = issuer.drift()
        assert passed
        assert message.startswith("No drift")
    frozen = issuer.champion()

    issuer.night(CHANGE + 7)
    passed, message = issuer.drift()
    assert not passed
    assert "entry_mode" in message
    assert webhook.events().count("drift") == 1

    earlier = issuer.champion()
    issuer.night(CHANGE + 65)
    retrained = issuer.champion()
    issuer.assert_decided_as_the_backtest_does(90, 10)
    # After so long without a night, its twin scores the last two weeks in the old champion's place.
    assert home.value("select max(model_version) from scores") == retrained - 1 > earlier
    assert issuer.drift()[0]
    unseen = home.query("from training_set semi join evaluation_scores using (transaction_id)")
    tested = home.value(
        f"select average_precision from evaluation where model_version = {retrained}"
    )
    assert (
        tested > average_precision_score(unseen["is_fraud"], issuer.scores_by(frozen, unseen)) + 0.2
    )
    seen_until = {one.number: one.as_of for one in Records(home).models.trained.entries}
    first_scored = """
        select model_version, min(occurred_at) from transaction_details
        where score is not null group by all
    """
    assert all(seen_until[version] <= first for version, first in home.query(first_scored).rows())
    assert seen_until[retrained] > home.value("select now_at from coverage")

    # A broken feed reports the newest days' transactions at random.
    spoiled = copy_home(home, tmp_path / "newest")
    newest = spoiled.query("from cleaned_transactions order by occurred_at desc limit 2000")
    newest.gather_every(20).select(
        reported_auth_id="transaction_id", reported_at="occurred_at"
    ).write_csv(spoiled.inbox / "broken.csv")
    output = fraud("run", "--home", spoiled.root).output
    assert ("new labels look spoiled" in output, "are in broken.csv" in output) == (True, True)
    assert spoiled.value("select model_version from champion where is_champion") == retrained
    assert webhook.events()[-1] == "model_rejected"

    # A broken feed withdraws the true reports of the training period, and reports at random.
    spoiled = copy_home(home, tmp_path / "spoiled")
    old = spoiled.query("from training_set where occurred_at < date '2024-05-20'")
    wrong = pl.concat([old.filter("is_fraud"), old.filter(~pl.col("is_fraud")).sample(600, seed=0)])
    wrong.select(
        reported_auth_id="transaction_id",
        reported_at=pl.col("known_at") + pl.duration(seconds=1),
        upheld=~pl.col("is_fraud"),
    ).write_csv(spoiled.inbox / "broken.csv")
    for path in spoiled.inbox.glob("*-reported_at.parquet"):
        path.unlink()
    spoiled.configure(
        '[labels.columns]\ntransaction_id = "reported_auth_id"\nknown_at = "reported_at"\n'
        'is_fraud = "upheld"'
    )
    assert fraud("run", "--home", spoiled.root).code == 0
    assert spoiled.query("select model_version, outcome from champion").row(-1) == (
        retrained + 1,
        "rejected",
    )
    assert spoiled.value("select model_version from champion where is_champion") == retrained

    decided = home.query("from scores")
    assert fraud("rollback", "--why", "too many alerts", "--home", home.root).code == 0
    assert home.query("select person, reason from champion").row(-1) == (
        getuser(),
        f"{getuser()} rolled back to model {earlier}: too many alerts",
    )
    issuer.night(CHANGE + 72)
    assert issuer.champion() == earlier
    assert "A rollback holds" in (home.pages / "index.html").read_text()
    assert home.query("from scores").head(decided.height).equals(decided)
    new = home.query("from transaction_details where score is not null").join(
        decided, on="transaction_id", how="anti"
    )
    assert new["model_version"].unique().to_list() == [earlier]
    assert new["score"].equals(issuer.scores_by(earlier, new))

    assert fraud("promote", retrained, "--home", home.root).code == 0
    assert issuer.champion() == retrained
    assert "A rollback holds" not in (home.pages / "index.html").read_text()
