"""Upgrades to format 2, which keeps reused ids apart and has new feature digests and checksums."""

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.digest import digest
from fraud_assets.features.catalogue import Catalogue
from fraud_assets.features.probe import (
    history_definitions,
    probe_history,
    probe_values,
    values_digest,
)
from fraud_assets.features.rows import RowQuery, parse_queries
from fraud_assets.ingest.layouts import settings_of
from fraud_assets.ingest.reused_ids import GIVEN_ID, ID, TRAITS, delivered, with_distinct_ids
from fraud_assets.records.durable import write_whole
from fraud_assets.records.home import Home
from fraud_assets.records.records import Records
from fraud_assets.settings import Settings

SAMPLE_QUERY = "select hour(a) <= 6 as b, (c / nullif(d, 0.5))::float as e from t"
SAMPLE_DIGEST = "20e6c9919f4bdfe5"
"""Format 1 gave that query this digest under the DuckDB that it was released with."""


def upgrade(home: Home) -> None:
    records = Records(home)
    if records.deliveries.key_digest():
        write_whole(records.deliveries.padding_mark, b"")
    _bring_back_overwritten_rows(records)
    _carry_digests_over(home, records)
    records.add_missing_checksums()
    for journal in records.journals():
        if journal.entries:
            journal.mark_newest()


def _bring_back_overwritten_rows(records: Records) -> None:
    """Format 1 showed only the last row of an id. That row keeps it; the others get suffixes."""
    deliveries = records.deliveries
    exports = deliveries.in_force("transactions")
    empty = pl.LazyFrame(schema={"line": pl.Int64(), **TRAITS})
    every = pl.concat([empty, *delivered(deliveries, exports)], how="diagonal_relaxed")
    rows = every.select(empty.collect_schema().names()).collect().reverse()
    rows = with_distinct_ids(rows, []).with_columns(GIVEN_ID)
    renamed = rows.filter(pl.col("given_id") != ID)
    for delivery in exports:
        if (own := renamed.filter(delivery=delivery.position)).height:
            stored = deliveries.accepted.scan(delivery, "rows.parquet").collect()
            stored = stored.update(own.select("line", "transaction_id"), on="line")
            deliveries.accepted.rewrite(delivery, {"rows.parquet": stored})
    if renamed.height:
        namesakes = rows.join(renamed, on="given_id", how="semi", maintain_order="left")
        _move_decisions(records, namesakes)


def _move_decisions(records: Records, namesakes: pl.DataFrame) -> None:
    """Moves each decision to the last row of its id in its files. `namesakes` are newest first."""
    journal = records.decisions.batches
    for batch in list(journal.entries):
        scores = journal.scan(batch, "scores.parquet").collect()
        newest_file = pl.col("deliveries").list.max().cast(pl.Int32)
        decided = scores.select(GIVEN_ID, delivery=newest_file).join(
            namesakes.unique(["given_id", "delivery"], keep="first"),
            on=["given_id", "delivery"],
            how="left",
            maintain_order="left",
        )
        ids = decided["transaction_id"].fill_null(scores["transaction_id"])
        features = journal.scan(batch, "features.parquet").collect()
        if not (ids.equals(scores["transaction_id"]) and ids.equals(features["transaction_id"])):
            tables = {"scores.parquet": scores, "features.parquet": features}
            journal.rewrite(batch, {name: one.with_columns(ids) for name, one in tables.items()})


def _carry_digests_over(home: Home, records: Records) -> None:
    """Gives each feature that was current by its old digest today's digest."""
    if not (entries := list(records.models.trained.entries)):
        return
    settings = settings_of(home, records)
    # Format 1 had features only of the card and the merchant, and no declarations.
    shipped = settings.model_copy(update={"entities": {}, "features": {}})
    catalogue = Catalogue.of(shipped, probe_history(shipped)[0].schema)
    values = probe_values(shipped, catalogue.columns)
    carried = {
        (name, values_digest(values[name])): definition.digest
        for name, definition in history_definitions(catalogue, shipped).items()
    }
    is_same_parser = digest(_bare(RowQuery("sample", SAMPLE_QUERY).tree)) == SAMPLE_DIGEST
    newest_digests = {name: one.digest for entry in entries for name, one in entry.features.items()}
    for query in parse_queries(bundled.texts(bundled.ROW_FEATURES, home.root)):
        for name, newest in newest_digests.items():
            today = query.definition(name, settings).digest
            if is_same_parser:
                carried[name, _old_digest(query, name, settings)] = today
            elif name in query.items:
                # Another DuckDB cannot repeat the old digest, so the newest model's must serve.
                carried[name, newest] = today
    for entry in entries:
        features = {
            name: one.model_copy(update={"digest": carried.get((name, one.digest), one.digest)})
            for name, one in entry.features.items()
        }
        records.models.trained.rewrite(entry.model_copy(update={"features": features}))


def _old_digest(query: RowQuery, name: str, settings: Settings) -> str:
    mapping, inputs = settings.transactions, query.inputs(name)
    shaping = {
        **mapping.columns,
        "local_time": settings.timezone,
        "is_multi_swipe": settings.multi_swipe_window,
        "amount": (mapping.minor_units, mapping.debits_are_negative),
    }
    expressions = [query.items.get(one) for one in sorted({name} | inputs)]
    rest = query.tree | {"select_list": None} if name in query.items else query.tree
    return digest(_bare([expressions, rest]), list(map(shaping.get, sorted(inputs))))


def _bare(tree: object) -> object:
    if isinstance(tree, dict):
        return {key: _bare(node) for key, node in tree.items() if "query_location" not in key}
    return [_bare(node) for node in tree] if isinstance(tree, list) else tree
