"""Nights across the simulator's change of pattern, with nobody watching."""

import polars as pl
import pytest
from sklearn.metrics import average_precision_score

from fraud_assets.modeling.model import Model
from fraud_assets.simulation.files import START, simulate
from tests.support import copy_home

DAYS, CHANGE = 200, 100


class Issuer:
    def __init__(self, home, fraud):
        self.home, self.fraud, self.today = home, fraud, 0
        self.simulation = simulate(cards=700, days=DAYS, seed=4)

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
    assert retrained > earlier
    assert issuer.drift()[0]
    unseen = home.query("from training_set semi join evaluation_scores using (transaction_id)")
    before, after = (
        average_precision_score(unseen["is_fraud"], issuer.scores_by(version, unseen))
        for version in (frozen, retrained)
    )
    assert after > before + 0.2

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
    assert fraud("rollback", "--home", home.root).code == 0
    issuer.night(CHANGE + 72)
    assert issuer.champion() == earlier
    assert "A rollback holds" in (home.reports / "index.html").read_text()
    assert home.query("from scores").head(decided.height).equals(decided)
    new = home.query("from transaction_details where score is not null").join(
        decided, on="transaction_id", how="anti"
    )
    assert new["model_version"].unique().to_list() == [earlier]
    assert new["score"].equals(issuer.scores_by(earlier, new))

    assert fraud("promote", retrained, "--home", home.root).code == 0
    assert issuer.champion() == retrained
    assert "A rollback holds" not in (home.reports / "index.html").read_text()
