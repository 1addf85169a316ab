"""Finds transactions, in the warehouse and among those scored live since."""

from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from decimal import Decimal

import polars as pl

from fraud_assets.base.schema import IS_REVERSAL, REUSED_ID_SUFFIX
from fraud_assets.base.zones import to_local
from fraud_assets.decisions.live.clearings import Clearings, without_clearings
from fraud_assets.decisions.live.recent import GIVEN_ID, RecentRows, replaced
from fraud_assets.decisions.live.snapshot import Snapshot
from fraud_assets.decisions.live.stored import stored_transactions
from fraud_assets.features.catalogue import Pass
from fraud_assets.features.checkpoint import has_wanted_key
from fraud_assets.features.history import LABELS
from fraud_assets.ingest.reused_ids import CORRECTED_WITHIN, Traits, given_id, traits_of
from fraud_assets.records.live import LiveLog
from fraud_assets.warehouse.tables import Warehouse

ID = "transaction_id"
IS_NO_STAND_IN = pl.col("clearing_id").is_null()
NO_LABELS = pl.Series([[]], dtype=LABELS)
HAS_WANTED_ID = f"""(
    transaction_id in (from wanted)
    or (
        contains(transaction_id, '~')
        and regexp_replace(transaction_id, '{REUSED_ID_SUFFIX}', '') in (from wanted)
    )
)"""


class History:
    """Most methods take `recent`: the real rows and, for a drill, the drill's after them.

    Pages may look rows up from their own threads, while requests add others.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._blanks = snapshot.rows.clear(1).with_columns(labels=NO_LABELS).get_columns()
        self.no_rows = snapshot.rows.clear()
        self._dtypes = dict(snapshot.rows.schema)
        stored, keys = snapshot.rows.drop("labels").schema, list(snapshot.by)
        self.real, self.drilled = RecentRows(stored, keys), RecentRows(stored, keys)
        self.clearings = Clearings(snapshot.clearings)
        self.verdicts = snapshot.verdicts
        self._judged: frozenset[str] = frozenset(self.verdicts[ID])
        self._judged_since: frozenset[str] = frozenset()

    def read_verdicts(self, *, only_new: bool) -> pl.DataFrame:
        """Returns the verdicts given since it last looked and, unless `only_new`, those undone."""
        records = self.snapshot.records.verdicts
        if only_new:
            changed = records.table(after=self.verdicts.select(pl.max("verdict")).item() or 0)
            self.verdicts = self.verdicts.vstack(changed)
        else:
            verdicts, same = records.table(), ["verdict", ID, "undone_at"]
            changed = verdicts.join(self.verdicts, on=same, how="anti", nulls_equal=True)
            self.verdicts = verdicts
        self._judged |= frozenset(changed[ID])
        self._judged_since |= frozenset(changed[ID])
        return changed

    def rows_of(self, key: str, values: Sequence[str]) -> pl.DataFrame:
        """Returns the real transactions of these keys from the horizon on, unsorted."""
        return without_clearings(self.find(key, values, [self.real]))

    def find(self, key: str, values: Sequence[str], recent: Sequence[RecentRows]) -> pl.DataFrame:
        """A stand-in that counts no more is found with the type `clearing`."""
        rows = self.snapshot.by[key].find(values)
        if self._judged_since and (is_stale := rows[ID].is_in(self._judged_since)).any():
            rows = rows.filter(~is_stale).vstack(self._relabelled(rows.filter(is_stale)))
        for found in (one.find(key, values) for one in recent):
            if found is not None:
                newer = found.hstack([NO_LABELS.new_from_index(0, found.height).alias("labels")])
                rows = replaced(rows, self.labelled(newer))
        return rows

    def with_ids(self, ids: Sequence[str], recent: Sequence[RecentRows]) -> pl.DataFrame:
        """Returns these transactions, however old they are."""
        rows = self.find(ID, ids, recent)
        older = self._older_namesakes(list(set(ids) - set(rows[ID])))
        return rows.vstack(older.filter(pl.col(ID).is_in(ids))) if older.height else rows

    def rows_of_keys(self, plan: Pass, like: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
        """Returns, in order, the real transactions that share a key with these rows.

        It also tells whether it has read those before the horizon, as it must if one has changed.
        """
        keys = like[plan.key].unique().to_list()
        rows = self.find(plan.key, keys, [self.real])
        is_whole = any((one["occurred_at"] < self.snapshot.horizon).any() for one in (rows, like))
        if is_whole:
            rows = replaced(self._older(has_wanted_key(plan), like[list(plan.per)].unique()), rows)
        # A row that has replaced a stand-in of its id may have another key.
        rows = without_clearings(rows).filter(pl.col(plan.key).is_in(keys))
        return rows.sort("occurred_at", ID), is_whole

    def as_stored(self, shaped: pl.DataFrame) -> pl.DataFrame:
        """A file's version of a row holds, also if the row is sent to be scored afterwards."""
        ids = shaped[ID].to_list()
        if not self.may_know(ids, recent=[]):
            return shaped
        stored = without_clearings(self.with_ids(ids, [self.real]))
        same = stored.join(shaped, [ID, "occurred_at", "amount"], "semi").filter(IS_NO_STAND_IN)
        return shaped[[ID]].join(replaced(shaped, same), on=ID, maintain_order="left")

    def may_know(self, ids: Sequence[str], recent: Sequence[RecentRows]) -> bool:
        """Tells quickly whether a transaction or a decision has come with one of these ids."""
        given, snapshot = list(map(given_id, ids)), self.snapshot
        is_stored = snapshot.ids.among(given) or snapshot.older_ids.among(given)
        return bool(is_stored) or any(one.has_any(given) for one in recent)

    def namesakes(
        self, ids: Sequence[str], recent: Sequence[RecentRows], earliest: datetime = datetime.max
    ) -> list[Traits]:
        """Returns the transactions that came with one of these ids.

        Of those that lie too far before `earliest` to be corrected, only the id matters.
        """
        found = [self.snapshot.by[ID].find(ids), self.snapshot.reused.find(ids)]
        newer = (one.find(key, ids) for one in recent for key in (ID, GIVEN_ID))
        found += [rows for rows in newer if rows is not None]
        if earliest < self.snapshot.horizon + CORRECTED_WITHIN:
            found, ids = [*found, self._older_namesakes(ids)], []
        taken = (Traits(one, None, None, datetime.min, Decimal(), None) for one in self._old(ids))
        # A stand-in goes by the id of its clearing, and leaves its own to the authorisation.
        found = [
            rows.filter(IS_NO_STAND_IN) if rows["clearing_id"].count() else rows for rows in found
        ]
        return [*taken, *(row for rows in found if rows.height for row in traits_of(rows))]

    def decisions_on(self, ids: Sequence[str], earliest: datetime) -> pl.DataFrame:
        """Returns the recorded decisions on transactions, none of which is before `earliest`."""
        snapshot, records = self.snapshot, self.snapshot.records
        if earliest >= snapshot.horizon + CORRECTED_WITHIN or not self._old(ids):
            return snapshot.decisions.find(ids)
        withdrawn = records.deliveries.withdrawn_positions()
        return records.decisions.scores(withdrawn, only=pl.LazyFrame({ID: ids}))

    def now(self, log: LiveLog) -> datetime:
        span = self.snapshot.span
        return span.with_more(log.newest_times(len(span.newest))).last or datetime.min

    def shaped(self, new: pl.DataFrame) -> pl.DataFrame:
        """Gives new rows the columns of the snapshot's rows, including their keys and labels."""
        times = to_local(new["occurred_at"], self.snapshot.settings.timezone)
        given = dict(zip(new.columns, new, strict=True)) | {"local_time": times.alias("local_time")}
        rows = pl.DataFrame(
            [
                given[name].cast(dtype, strict=False)
                if name in given
                else blank.new_from_index(0, new.height)
                for (name, dtype), blank in zip(self._dtypes.items(), self._blanks, strict=True)
            ]
        )
        if "is_reversal" in self._dtypes:
            is_reversal = pl.sql_expr(IS_REVERSAL) if "type" in given else pl.col("amount") < 0
            rows = rows.with_columns(is_reversal=is_reversal)
        return self.labelled(self.snapshot.catalogue.with_keys(rows))

    def labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        is_judged = not self._judged.isdisjoint(rows[ID].to_list())
        return (
            self._relabelled(rows) if is_judged or self.snapshot.labeller.may_label(rows) else rows
        )

    def _relabelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self.snapshot.labeller.labelled(rows, self.verdicts)

    def _old(self, ids: Sequence[str]) -> list[str]:
        """Returns those of the ids that a transaction before the horizon came with."""
        return self.snapshot.older_ids.among(list(map(given_id, ids)))

    def _older_namesakes(self, ids: Sequence[str]) -> pl.DataFrame:
        if not (old := self._old(ids)):
            return self.no_rows
        return self._older(HAS_WANTED_ID, pl.DataFrame({ID: old}))

    def _older(self, condition: str, wanted: pl.DataFrame) -> pl.DataFrame:
        snapshot, condition = self.snapshot, f"occurred_at < $horizon and {condition}"
        with closing(Warehouse.published(snapshot.home)) as stored, stored.seeing(wanted=wanted):
            rows = stored_transactions(
                stored, snapshot.catalogue, condition, horizon=snapshot.horizon
            )
        return self._relabelled(rows)
