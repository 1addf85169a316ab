"""Finds a card's or merchant's rows, in the warehouse and among those scored live since."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.database import Connection, connect
from fraud_assets.base.schema import REUSED_ID_SUFFIX, SHARED_ID_SUFFIX
from fraud_assets.base.zones import to_local
from fraud_assets.decisions.live.clearings import IS_CLEARING, as_in_history, without_clearings
from fraud_assets.decisions.live.snapshot import Snapshot
from fraud_assets.features.history import LABELS, label_lists
from fraud_assets.ingest.reused_ids import Traits, traits_of
from fraud_assets.records.live import LiveLog

ID = "transaction_id"
NO_LABELS = pl.Series([[]], dtype=LABELS)


class History:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._blanks = snapshot.rows.clear(1).with_columns(labels=NO_LABELS).get_columns()
        self._logged_columns = snapshot.rows.drop("labels", "column_label", "local_time").schema
        self._reported = set(snapshot.reports[ID])
        self._connection, self._labels_sql = connect(), bundled.sql("cleaned/labels")
        self._connection.execute("set threads = 1")
        self.read_verdicts()

    def read_verdicts(self) -> None:
        self.verdicts = self.snapshot.records.verdicts.table()
        changed = self.verdicts.join(
            self.snapshot.verdicts, on=["verdict", "undone_at"], how="anti", nulls_equal=True
        )
        self._judged, self._judged_since = set(self.verdicts[ID]), set(changed[ID])

    def rows_of(self, key: str, values: Sequence[str], logs: Sequence[LiveLog]) -> pl.DataFrame:
        """Returns the keys' transactions, unsorted. One that a log repeats comes again, later."""
        return without_clearings(self.rows_and_clearings_of(key, values, logs))

    def rows_and_clearings_of(
        self, key: str, values: Sequence[str], logs: Sequence[LiveLog]
    ) -> pl.DataFrame:
        published = self.snapshot.by[key].find(values)
        if self._judged_since and (is_stale := published[ID].is_in(self._judged_since)).any():
            published = published.filter(~is_stale).vstack(
                self._relabelled(published.filter(is_stale))
            )
        for log in logs:
            if (rows := log.rows_of(key, values, self._logged_columns)) is not None:
                published = published.vstack(self.with_snapshot_columns(rows))
        responses = logs[0].responses_of(key, values)
        return self._answered(published, responses) if responses else published

    def as_in_history(self, new: pl.DataFrame, logs: Sequence[LiveLog]) -> pl.DataFrame:
        """Returns new rows that include clearings as later rows will see them."""
        clearings = new.filter(IS_CLEARING)
        named = clearings[ID].str.replace(REUSED_ID_SUFFIX, "").str.replace(SHARED_ID_SUFFIX, "")
        wanted = {
            ID: clearings.get_column("original_id", default=named).fill_null(named),
            "card_id": clearings["card_id"].drop_nulls(),
        }
        near = [
            self.rows_and_clearings_of(key, values.to_list(), logs)
            for key, values in wanted.items()
            if key in self.snapshot.by
        ]
        return as_in_history(new, pl.concat(near), self._connection)

    def namesakes(self, ids: Sequence[str], logs: Sequence[LiveLog]) -> list[Traits]:
        """Returns the transactions that came with one of these ids."""
        found = [self.snapshot.by[ID].find(ids), self.snapshot.reused.find(ids)]
        logged = (log.namesakes(ids, self._logged_columns) for log in logs)
        found += [rows for rows in logged if rows is not None]
        return [row for rows in found if rows.height for row in traits_of(rows)]

    def now(self, log: LiveLog) -> datetime:
        span = self.snapshot.span
        return span.with_more(log.newest_times(len(span.newest))).last or datetime.min

    def recalled(self, new: pl.DataFrame, features: pl.DataFrame) -> pl.DataFrame:
        """Returns the columns of the new rows that `rows_of` will read back from the log."""
        given = {column.name: column for rows in (features, new) for column in rows}
        return pl.DataFrame([given[name] for name in self._logged_columns if name in given])

    def with_snapshot_columns(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Gives new rows the columns of the snapshot's rows, including their labels."""
        times = to_local(rows["occurred_at"], self.snapshot.settings.timezone)
        given = {column.name: column for column in rows} | {"local_time": times.alias("local_time")}
        rows = pl.DataFrame(
            [
                given[blank.name] if blank.name in given else blank.new_from_index(0, rows.height)
                for blank in self._blanks
            ]
        )
        return self._labelled(rows)

    def _answered(self, rows: pl.DataFrame, responses: list[tuple[str, str, bool]]) -> pl.DataFrame:
        """Gives rows the responses that have come since, on which a label by silence depends."""
        told = pl.DataFrame(responses, rows[ID, "response", "is_declined"].schema, orient="row")
        is_told = rows[ID].is_in(told[ID].implode())
        if not is_told.any():
            return rows
        return rows.filter(~is_told).vstack(
            self._labelled(rows.filter(is_told).update(told, on=ID))
        )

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
