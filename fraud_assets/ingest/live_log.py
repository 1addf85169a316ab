"""Makes a delivery of what the service has taken since the last run, and records its decisions."""

from collections.abc import Set
from typing import Any, NamedTuple

import polars as pl

from fraud_assets.base.digest import digest
from fraud_assets.base.schema import is_unreserved
from fraud_assets.ingest.mapped import REJECTED
from fraud_assets.ingest.neighbours import Neighbours
from fraud_assets.ingest.reused_ids import GIVEN_ID, ID, delivered, with_distinct_ids
from fraud_assets.ingest.transactions import Precedent, numeric_extras
from fraud_assets.records import live
from fraud_assets.records.decisions import BATCHED, Batch
from fraud_assets.records.deliveries import Delivery
from fraud_assets.records.records import Records
from fraud_assets.settings.policy import HOLDING_UP

TIME = pl.col("occurred_at")
IS_DECIDED = pl.any_horizontal(pl.col("action", "model_version").is_not_null())
INTERVENES = pl.col("action").is_in(HOLDING_UP) | pl.col("control_chance").is_not_null()
UNMAPPED: dict[str, Any] = {
    "layout": "",
    "mapping_digest": "",
    "key_digest": None,
    "total_amount": None,
    "extra_is_number": {},
}


def sealed_until(records: Records, kind: str = "transactions") -> int:
    """Returns the log's last sealed number. Its decisions are recorded too, as they come first."""
    sealed = (one.live for one in records.deliveries.accepted.entries if one.kind == kind)
    return max((numbers[1] for numbers in sealed if numbers), default=0)


class Loaded(NamedTuple):
    """The log need not keep these rows, nor the responses up to this number."""

    ids: list[str]
    responses_until: int


def what_is_loaded(log: live.LiveLog, records: Records, loaded: Set[int]) -> Loaded:
    """A sealed row stays in the log only while it is on its way to the warehouse."""
    log.number_after("log", sealed_until(records))
    log.number_after("responses", sealed_until(records, "responses"))
    sealed = [(one, one.live[1]) for one in records.deliveries.in_force() if one.live]
    due = {
        own
        for one, _ in sealed
        if one.position not in loaded and one.kind == "transactions"
        for own in records.deliveries.scan(one, "rows").collect()["transaction_id"]
    }
    answered = (last for one, last in sealed if one.position in loaded and one.kind == "responses")
    return Loaded(list(log.ids_until(sealed_until(records)) - due), max(answered, default=0))


def seal(records: Records) -> None:
    with live.opened(records.folder) as log:
        # These are read first, so that no response is sealed before its transaction.
        responses = log.responses(after=sealed_until(records, "responses"))
        for logged in log.batches(after=sealed_until(records)):
            _seal(records, _with_free_ids(records, logged))
    if responses.height:
        _seal_responses(records, responses)


def _neighbours(records: Records, rows: pl.DataFrame) -> list[Delivery]:
    return Neighbours(records.deliveries).of(rows, records.deliveries.in_force("transactions"))


def _with_free_ids(records: Records, logged: live.LoggedRows) -> live.LoggedRows:
    """Adds a suffix to any id that a file, unseen by the service, has given to another row."""
    earlier = delivered(records.deliveries, _neighbours(records, logged.rows))
    # The service knows no clearing from before its horizon, so their ids are given anew.
    is_clearing = GIVEN_ID.str.ends_with("-clearing")
    given = logged.rows.with_columns(pl.when(~is_clearing).then(ID).otherwise(GIVEN_ID))
    rows = with_distinct_ids(given, earlier, logged.reading.mapping_digest)
    ids = rows["transaction_id"]
    return logged._replace(
        rows=rows,
        features=logged.features.with_columns(ids),
        decisions=logged.decisions.with_columns(ids),
    )


def _seal(records: Records, logged: live.LoggedRows) -> None:
    _seal_actions(records, logged)
    position = records.deliveries.accepted.next_number()
    # A crash before the delivery is written repeats these decisions, and the first copy counts.
    decided = logged.decisions.with_columns(deliveries=pl.lit([position]))
    scored = decided.with_row_index("place").filter(IS_DECIDED)
    for shared, scores in scored.partition_by(BATCHED, as_dict=True, include_key=False).items():
        batch = Batch(**dict(zip(BATCHED, shared, strict=True)), live=logged.numbers)
        records.decisions.append(batch, scores.drop("place"), logged.features[scores["place"]])
    rows = _not_yet_delivered(records, logged.rows.with_columns(line=pl.int_range(pl.len()) + 1))
    extras = Precedent.of(records.deliveries, records.deliveries.in_force()).extra_is_number
    _deliver(
        records,
        "transactions",
        logged.numbers,
        rows,
        **logged.reading.model_dump(),
        total_amount=rows["amount"].sum(),
        first_at=rows["occurred_at"].min(),
        extra_is_number=numeric_extras(rows, lambda name: is_unreserved(name) or name in extras),
    )


def _seal_actions(records: Records, logged: live.LoggedRows) -> None:
    """Labels depend on what the service has held up, so that is a delivery of its own."""
    decided = logged.decisions.with_columns(logged.rows["occurred_at"]).filter(INTERVENES)
    if decided.height:
        rows = decided.select(ID, "action", "control_chance", line=pl.int_range(pl.len()) + 1)
        first_at = decided["occurred_at"].min()
        _deliver(records, "actions", logged.numbers, rows, first_at=first_at, **UNMAPPED)


def _seal_responses(records: Records, logged: pl.DataFrame) -> None:
    """A response follows its transaction if that has got a suffix on being sealed."""
    exports = delivered(records.deliveries, _neighbours(records, logged))
    suffixed = pl.concat([logged.clear().lazy(), *exports], how="diagonal_relaxed").filter(
        ID != GIVEN_ID
    )
    likeness = [GIVEN_ID, TIME, pl.col("card_id").fill_null("")]
    renamed = suffixed.select(*likeness, sealed_as=ID).unique(
        ["given_id", "occurred_at", "card_id"]
    )
    rows = logged.with_columns(likeness).join(
        renamed.collect(), ["given_id", "occurred_at", "card_id"], "left", maintain_order="left"
    )
    _deliver(
        records,
        "responses",
        (logged["number"][0], logged["number"][-1]),
        rows.select(
            "response",
            "is_declined",
            line=pl.int_range(pl.len()) + 1,
            transaction_id=pl.coalesce("sealed_as", ID),
        ),
        first_at=logged["occurred_at"].min(),
        **UNMAPPED,
    )


def _deliver(
    records: Records, kind: str, numbers: tuple[int, int], rows: pl.DataFrame, **details: Any
) -> None:
    name = "live" if kind == "transactions" else f"live-{kind}"
    delivery = Delivery(
        file=f"{name}-{numbers[0]}-{numbers[1]}",
        path="",
        sha256=digest(name, numbers, rows["transaction_id"].to_list()),
        kind=kind,
        rereads=None,
        rows_accepted=rows.height,
        rows_rejected=0,
        rows_ignored=0,
        rows_labelled=0,
        frauds=0,
        currencies=[],
        source_columns=[],
        findings=[],
        live=numbers,
        **details,
    )
    files = {"rows.parquet": rows, "rejected.parquet": pl.DataFrame(schema=REJECTED)}
    records.deliveries.accepted.append(delivery, files)


def _not_yet_delivered(records: Records, rows: pl.DataFrame) -> pl.DataFrame:
    """Drops the rows that a file has delivered. Rows without ids are numbered as in a file."""
    first, last = rows.select(first=TIME.min(), last=TIME.max()).row(0)
    keys = [name for name in ("transaction_id", "row_hash") if name in rows.columns]
    scans = [
        records.deliveries.scan(one, "rows").with_columns(is_live=one.live is not None)
        for one in _neighbours(records, rows)
    ]
    empty = rows.clear().lazy().with_columns(is_live=False)
    earlier = pl.concat([empty, *scans], how="diagonal_relaxed").select(*keys, TIME, "is_live")
    new = rows.lazy().join(earlier, on="transaction_id", how="anti", maintain_order="left")
    rows = new.collect()
    if "row_hash" in keys:
        near = earlier.filter(TIME.is_between(first, last)).collect()
        hashes = pl.concat([near.filter("is_live")["row_hash"].drop_nulls(), rows["row_hash"]])
        content = pl.col("row_hash").str.replace(r"-\d+$", "")
        counted = hashes.to_frame().select(
            pl.format("{}-{}", content, pl.int_range(1, pl.len() + 1).over(content))
        )
        # Identical rows that came with their own ids stay apart, whatever the first one's id.
        rows = rows.with_columns(row_hash=counted.to_series().tail(rows.height))
        filed = near.filter(~pl.col("is_live")).select("row_hash", filed_as="transaction_id")
        refiled = rows.join(filed, on="row_hash").select("transaction_id", "filed_as")
        records.verdicts.add_twins(dict(refiled.rows()))
        rows = rows.join(filed, on="row_hash", how="anti")
    return rows
