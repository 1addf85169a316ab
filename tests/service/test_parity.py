"""A day through the service gives what the night gives, and its export then doubles nothing."""

import json
from datetime import datetime
from itertools import product

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fraud_assets.assets.launch import launch
from fraud_assets.decisions.live.scorer import Scorer
from fraud_assets.decisions.reasons import decide
from fraud_assets.ingest.live_log import seal
from fraud_assets.ingest.messages import BadMessage
from fraud_assets.records.records import Records
from fraud_assets.registry.champions import load_model
from fraud_assets.simulation.files import simulate
from fraud_assets.simulation.streams import from_file
from tests.layout_files import TIME, in_layout
from tests.support import VISA

pytestmark = pytest.mark.slow
LAST_DAY = datetime(2024, 2, 19)


@pytest.fixture(scope="module")
def simulation():
    return simulate(cards=400, days=50, seed=2, as_log=False)


@pytest.mark.parametrize(
    "layout", ["simulated", "handbook", "sparkov", "capitalone", "ulb", "ieee_cis"]
)
def test_a_replayed_day_equals_the_batch(layout, simulation, home, tmp_path):
    # A request brings no label, so a label column's must not fall due within the day.
    delay = "6h" if layout == "simulated" else "1d"
    home.configure(
        f'label_delay = "{delay}"\ntimezone = "Asia/Kolkata"\n[model]\nparameters.n_estimators = 20'
    )
    rows = in_layout(layout, simulation)
    for folder, part in ((home.inbox, TIME < LAST_DAY), (tmp_path, TIME >= LAST_DAY)):
        rows.filter(part).write_ndjson(folder / "export.jsonl")
    if layout == "simulated":
        # They run ahead of the export: some name the day's rows, and silence labels others.
        simulation.reports.write_csv(home.inbox / "reports.csv")
    assert launch("nightly", home).failure is None

    scorer = Scorer(home)
    day = json.loads(from_file(home, tmp_path / "export.jsonl", None, False).rows.write_json())
    requests = [day[:20], *([one] for one in day[20:60]), day[60:-2], day[-2:-1], day[-1:]]
    answers = pl.DataFrame([one for request in requests for one in scorer.score(request).answers])
    (live,) = scorer.log.batches(after=0)
    assert answers.height == live.rows.height == len(day) > 100

    if layout == "capitalone":
        # Under a changed mapping, every row hashes otherwise.
        settings = home.settings_file.read_text()
        home.configure(f'{settings}\n[transactions.columns]\ncard_last4 = "acqCountry"')
    assert launch("nightly", home, files=[tmp_path / "export.jsonl"], retrain=False).failure is None
    assert home.value("select count(*) from cleaned_transactions") == rows.height
    ids = answers.select("transaction_id")
    batch = ids.join(home.query("from features"), on="transaction_id", maintain_order="left")
    assert_frame_equal(live.features, batch.drop("occurred_at"), check_exact=True)
    expected = decide(load_model(Records(home), 2), batch, scorer.snapshot.wordings)
    assert answers["score"].equals(expected["score"])
    assert answers["reasons"].to_list() == [one or [] for one in expected["reasons"].to_list()]
    if layout == "ieee_cis":
        assert (
            batch["client_by_v313_count_1d"].count()
            == batch.height
            > batch["browser_count_1d"].count()
            > 0
        )
    if layout == "sparkov":
        assert home.holds(str(day[0]["cc_num"])) == []
    if layout == "capitalone":
        # A row that a file has delivered comes once more, under an id of the sender's.
        scorer.reload()
        scorer.score([day[5] | {"transaction_id": "mine"}])
        with pytest.raises(BadMessage, match="card numbers"):
            scorer.score([day[6] | {"transaction_id": VISA}])
        Records(home).verdicts.add(["mine"], True, "an analyst", None)
        seal(Records(home))
        # Until it reloads, the service still shows the row under the sender's id.
        Records(home).verdicts.add(["mine"], False, "another", None)
        judged = Records(home).verdicts.table().select("verdict", "transaction_id").rows()
        assert set(judged) == set(product((1, 2), ("mine", day[5]["transaction_id"])))
        scorer.reload()
        assert list(scorer.log.batches(after=0)) == []
        assert scorer.score([day[5] | {"transaction_id": "mine"}]).counts["retry"] == 1
