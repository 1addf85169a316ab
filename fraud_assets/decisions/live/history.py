"""Finds an entity's rows, in the warehouse and among those scored live since."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.database import Connection, connect
from fraud_assets.base.schema import IS_REVERSAL, REUSED_ID_SUFFIX, SHARED_ID_SUFFIX
from fraud_assets.base.zones import to_local
from fraud_assets.decisions.live.clearings import (
    IS_CLEARING,
    NO_ROWS,
    as_in_history,
    without_clearings,
)
from fraud_assets.decisions.live.recent import RecentRows
from fraud_assets.decisions.live.snapshot import Snapshot
from fraud_assets.features.history import LABELS, label_lists
from fraud_assets.ingest.reused_ids import Traits, traits_of
from fraud_assets.records.live import LiveLog

ID, GIVEN_ID = "transaction_id", "given_id"
NO_LABELS = pl.Series([[]], dtype=LABELS)


class History:
    """Most methods take `recent`: the real rows and, for a drill, the drill's after them."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._blanks = snapshot.rows.clear(1).with_columns(labels=NO_LABELS).get_columns()
        stored, keys = snapshot.rows.drop("labels").schema, [GIVEN_ID, *snapshot.by]
        self.real, self.drilled = RecentRows(stored, keys), RecentRows(stored, keys)
        self._reported = set(snapshot.reports[ID])
        self._connection, self._labels_sql = connect(), bundled.sql("cleaned/labels")
        self._connection.execute("set threads = 1")
        self.read_verdicts()

    def catch_up(self, log: LiveLog) -> None:
        """Takes in what the log holds, by today's features."""
        for logged in log.batches(after=0):
            rows = self.as_in_history(logged.rows, [self.real])
            self.remember(self.shaped(rows), logged.features, self.real)
        self.take_responses(log.responses(after=0))

    def remember(self, shaped: pl.DataFrame, features: pl.DataFrame, recent: RecentRows) -> None:
        """Keeps scored rows for later ones, with those of their features that a pass reads."""
        carried = [features[name] for name in self.snapshot.carried if name in features.columns]
        given = shaped[ID].str.replace(REUSED_ID_SUFFIX, "").alias(GIVEN_ID)
        recent.add(shaped.drop(one.name for one in carried).hstack([*carried, given]))

    def take_responses(self, responses: pl.DataFrame) -> None:
        if responses.height and "response" in self.snapshot.rows.columns:
            rows = self.rows_and_clearings_of(ID, responses[ID].to_list(), [self.real])
            answered = rows.update(responses[ID, "response", "is_declined"], on=ID)
            self.remember(answered, pl.DataFrame(), self.real)

    def read_verdicts(self) -> None:
        self.verdicts = self.snapshot.records.verdicts.table()
        changed = self.verdicts.join(
            self.snapshot.verdicts, on=["verdict", "undone_at"], how="anti", nulls_equal=True
        )
        self._judged, self._judged_since = set(self.verdicts[ID]), set(changed[ID])

    def rows_of(self, key: str, values: Sequence[str]) -> pl.DataFrame:
        """Returns the real transactions of these keys, unsorted."""
        return without_clearings(self.rows_and_clearings_of(key, values, [self.real]))

    def rows_and_clearings_of(
        self, key: str, values: Sequence[str], recent: Sequence[RecentRows]
    ) -> pl.DataFrame:
        rows = self.snapshot.by[key].find(values)
        if self._judged_since and (is_stale := rows[ID].is_in(self._judged_since)).any():
            rows = rows.filter(~is_stale).vstack(self._relabelled(rows.filter(is_stale)))
        for found in (one.find(key, values) for one in recent):
            if found is not None:
                newer = found.hstack([NO_LABELS.new_from_index(0, found.height).alias("labels")])
                rows = rows.filter(~rows[ID].is_in(newer[ID].implode())).vstack(
                    self._labelled(newer)
                )
        return rows

    def as_in_history(self, new: pl.DataFrame, recent: Sequence[RecentRows]) -> pl.DataFrame:
        """Returns new rows as later ones will see them, which differs only for clearings."""
        if "type" not in new.columns or set(NO_ROWS).isdisjoint(new["type"]):
            return new
        clearings = new.filter(IS_CLEARING)
        named = clearings[ID].str.replace(REUSED_ID_SUFFIX, "").str.replace(SHARED_ID_SUFFIX, "")
        wanted = {
            ID: clearings.get_column("original_id", default=named).fill_null(named),
            "card_id": clearings["card_id"].drop_nulls(),
        }
        near = [
            self.rows_and_clearings_of(key, values.to_list(), recent)
            for key, values in wanted.items()
            if key in self.snapshot.by
        ]
        return as_in_history(new, pl.concat(near), self._connection)

    def namesakes(self, ids: Sequence[str], recent: Sequence[RecentRows]) -> list[Traits]:
        """Returns the transactions that came with one of these ids."""
        found = [self.snapshot.by[ID].find(ids), self.snapshot.reused.find(ids)]
        newer = (one.find(key, ids) for one in recent for key in (ID, GIVEN_ID))
        found += [rows for rows in newer if rows is not None]
        return [row for rows in found if rows.height for row in traits_of(rows)]

    def now(self, log: LiveLog) -> datetime:
        span = self.snapshot.span
        return span.with_more(log.newest_times(len(span.newest))).last or datetime.min

    def shaped(self, new: pl.DataFrame) -> pl.DataFrame:
        """Gives new rows the columns of the snapshot's rows, including their keys and labels."""
        times = to_local(new["occurred_at"], self.snapshot.settings.timezone)
        given = {column.name: column for column in new} | {"local_time": times.alias("local_time")}
        rows = pl.DataFrame(
            [
                given[blank.name].cast(blank.dtype, strict=False)
                if blank.name in given
                else blank.new_from_index(0, new.height)
                for blank in self._blanks
            ]
        )
        if "is_reversal" in rows.columns:
            is_reversal = pl.sql_expr(IS_REVERSAL) if "type" in given else pl.col("amount") < 0
            rows = rows.with_columns(is_reversal=is_reversal)
        return self._labelled(self.snapshot.catalogue.with_keys(rows))

    def _labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        ids = rows[ID].to_list()
        # Few new rows have a label yet, and the query takes as long as all else in a request.
        is_named = not (self._reported.isdisjoint(ids) and self._judged.isdisjoint(ids))
        oldest: datetime = rows["occurred_at"].min()  # type: ignore[assignment]
        silence_until = self.snapshot.coverage.silence_until
        is_due = silence_until is not None and oldest <= silence_until
        return self._relabelled(rows) if is_named or is_due else rows

    def labels_of(
        self, rows: pl.DataFrame, connection: Connection, *, with_repeats: bool = False
    ) -> pl.DataFrame:
        """Returns the rows' labels as the table `labels` will have them."""
        tables = {
            "cleaned_transactions": rows.select(ID, "occurred_at", "is_declined").unique(ID),
            "label_columns": rows.select(ID, is_fraud="column_label").drop_nulls().unique(ID),
            "matched_reports": self.snapshot.reports,
            "report_gaps": self.snapshot.report_gaps,
            "verdicts": self.verdicts,
        }
        for name, table in tables.items():
            connection.register(name, table)
        given = self.snapshot.coverage.silence(self.snapshot.settings.label_delay)
        parameters = given | {"with_repeats": with_repeats}
        labels: pl.DataFrame = connection.sql(self._labels_sql, params=parameters).pl()
        return labels

    def _relabelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(label_lists(rows[ID], self.labels_of(rows, self._connection)))
