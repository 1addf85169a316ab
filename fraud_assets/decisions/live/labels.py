"""Labels rows with the night's own SQL, between one night and the next."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.database import Connection, connect
from fraud_assets.features.history import label_lists
from fraud_assets.warehouse.labels import Coverage
from fraud_assets.warehouse.tables import Warehouse

ID = "transaction_id"


@dataclass(frozen=True)
class Labeller:
    reports: pl.DataFrame
    report_gaps: pl.DataFrame
    coverage: Coverage
    """Here silence extends as far as the reports reach, since later rows are still to come."""
    label_delay: timedelta
    held_up: set[str]
    """The service has declined or challenged these, and adds to them as it does."""

    @classmethod
    def of(cls, warehouse: Warehouse, label_delay: timedelta) -> "Labeller":
        coverage = Coverage.read(warehouse)
        if coverage.reports_until:
            coverage = coverage._replace(silence_until=coverage.reports_until - label_delay)
        reports, gaps = warehouse.read("matched_reports"), warehouse.read("report_gaps")
        held_up = warehouse.query("select transaction_id from interventions where is_held_up")
        return cls(reports, gaps, coverage, label_delay, set(held_up[ID]))

    def labels(
        self, rows: pl.DataFrame, verdicts: pl.DataFrame, *, with_repeats: bool = False
    ) -> pl.DataFrame:
        """Returns the rows' labels as the table `labels` will have them."""
        tables = {
            "cleaned_transactions": rows[ID, "occurred_at", "is_declined"],
            "label_columns": rows.select(ID, is_fraud="column_label").drop_nulls(),
            "matched_reports": self.reports,
            "report_gaps": self.report_gaps,
            "verdicts": verdicts,
            "interventions": self._held_up_among(rows),
        }
        given = self.coverage.silence(self.label_delay) | {"with_repeats": with_repeats}
        # Requests and pages ask from different threads, and a cursor is for one.
        with self._database.cursor() as cursor:
            for name, table in tables.items():
                cursor.register(name, table)
            labels: pl.DataFrame = cursor.sql(self._query, params=given).pl()
        return labels

    def labelled(self, rows: pl.DataFrame, verdicts: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(label_lists(rows[ID], self.labels(rows.unique(ID), verdicts)))

    def may_label(self, rows: pl.DataFrame) -> bool:
        """Few new rows have a report or silence yet, and the query takes longer than a request."""
        until = self.coverage.silence_until
        is_due = until is not None and any(time <= until for time in rows["occurred_at"].to_list())
        return is_due or not self._reported.isdisjoint(rows[ID].to_list())

    def _held_up_among(self, rows: pl.DataFrame) -> pl.DataFrame:
        if "response" in rows.columns:
            rows = rows.filter(pl.col("is_declined").ne_missing(False))
        ids = list(self.held_up.intersection(rows[ID].to_list())) if self.held_up else []
        return pl.Series(ID, ids, pl.String).to_frame().with_columns(is_held_up=True)

    @cached_property
    def _reported(self) -> set[str]:
        return set(self.reports[ID])

    @cached_property
    def _database(self) -> Connection:
        return connect()

    @cached_property
    def _query(self) -> str:
        return bundled.sql("cleaned/labels")
