"""Holds all that follows from one published warehouse, and from what was logged after it."""

import polars as pl

from fraud_assets.decisions.live.champions import Champions
from fraud_assets.decisions.live.entities import Entities
from fraud_assets.decisions.live.features import LiveFeatures
from fraud_assets.decisions.live.history import History
from fraud_assets.decisions.live.responses import with_responses
from fraud_assets.decisions.live.snapshot import Snapshot
from fraud_assets.decisions.live.stored import MULTI_SWIPE
from fraud_assets.ingest.live_log import Loaded
from fraud_assets.records.home import Home
from fraud_assets.records.live import LiveLog

ID = "transaction_id"


class LiveState:
    def __init__(self, home: Home) -> None:
        self.snapshot, checkpoint = Snapshot.load(home)
        self.history = History(self.snapshot)
        self.entities = Entities(self.history, checkpoint)
        self.features = LiveFeatures(self.history, self.entities)
        self.champions = Champions(self.snapshot)
        self._rows_until = self._responses_until = 0

    def catch_up(self, log: LiveLog, loaded: Loaded) -> None:
        """Takes in, by today's features, what it has not yet seen of the log and the verdicts."""
        self.entities.read_verdicts()
        # These are read first, so that none comes before its transaction.
        responses = log.responses(after=max(self._responses_until, loaded.responses_until))
        for logged in log.batches(after=self._rows_until):
            if (new := logged.rows.filter(~pl.col(ID).is_in(loaded.ids))).height:
                rows = self.history.shaped(self.history.as_in_history(new, [self.history.real]))
                self.entities.take(rows.update(_swipes(logged.features, rows), on=ID))
            self._rows_until = logged.numbers[1]
        if responses.height and "response" in self.snapshot.rows.columns:
            told = {
                own: (word, no) for own, word, no in responses[ID, "response", "is_declined"].rows()
            }
            rows = self.history.with_ids(list(told), [self.history.real])
            self.entities.take(with_responses(rows, told))
            self._responses_until = responses["number"][-1]


def _swipes(features: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """A declared feature may read whether an earlier row repeated a purchase."""
    return features.select(name for name in (ID, MULTI_SWIPE) if name in features and name in rows)
