"""Makes a delivery of what the service has taken since the last run, and records its decisions."""

import polars as pl

from fraud_assets.base.digest import digest
from fraud_assets.ingest.mapped import REJECTED
from fraud_assets.ingest.reused_ids import delivered, with_distinct_ids
from fraud_assets.ingest.transactions import numeric_extras
from fraud_assets.records import live
from fraud_assets.records.decisions import BATCHED, Batch
from fraud_assets.records.deliveries import Delivery
from fraud_assets.records.records import Records

TIME = pl.col("occurred_at")


def sealed_until(records: Records) -> int:
    """Returns the log's last sealed number. Its decisions are recorded too, as they come first."""
    return max((one.live[1] for one in records.deliveries.accepted.entries if one.live), default=0)


def delivered_ids(records: Records, since: int | None) -> set[str]:
    """Returns the ids sealed from this number on, unless forgotten or first delivered by a file."""
    return {
        one
        for delivery in records.deliveries.in_force()
        if since and delivery.live and delivery.live[1] >= since
        for one in records.deliveries.scan(delivery, "rows").collect()["transaction_id"]
    }


def seal(records: Records) -> None:
    with live.opened(records.folder) as log:
        for logged in log.batches(after=sealed_until(records)):
            _seal(records, _with_free_ids(records, logged))


def _with_free_ids(records: Records, logged: live.LoggedRows) -> live.LoggedRows:
    """Adds a suffix to any id that a file, unseen by the service, has given to another row."""
    earlier = delivered(records.deliveries, records.deliveries.in_force("transactions"))
    rows = with_distinct_ids(logged.rows, earlier, logged.reading.mapping_digest)
    ids = rows["transaction_id"]
    return logged._replace(
        rows=rows,
        features=logged.features.with_columns(ids),
        decisions=logged.decisions.with_columns(ids),
    )


def _seal(records: Records, logged: live.LoggedRows) -> None:
    deliveries = records.deliveries.accepted
    position = deliveries.next_number()
    # A crash before the delivery is written repeats these decisions, and the first copy counts.
    decided = logged.decisions.with_columns(deliveries=pl.lit([position]))
    scored = decided.with_row_index("place").drop_nulls("model_version")
    for shared, scores in scored.partition_by(BATCHED, as_dict=True, include_key=False).items():
        batch = Batch(**dict(zip(BATCHED, shared, strict=True)), live=logged.numbers)
        records.decisions.append(batch, scores.drop("place"), logged.features[scores["place"]])
    first, last = logged.numbers
    rows = _not_yet_delivered(records, logged.rows.with_columns(line=pl.int_range(pl.len()) + 1))
    delivery = Delivery(
        file=f"live-{first}-{last}",
        path="",
        sha256=digest(logged.numbers, rows["transaction_id"].to_list()),
        kind="transactions",
        **logged.reading.model_dump(),
        rereads=None,
        rows_accepted=rows.height,
        rows_rejected=0,
        rows_labelled=0,
        frauds=0,
        total_amount=rows["amount"].sum(),
        first_at=rows["occurred_at"].min(),
        currencies=[],
        extra_is_number=numeric_extras(rows),
        source_columns=[],
        findings=[],
        live=logged.numbers,
    )
    files = {"rows.parquet": rows, "rejected.parquet": pl.DataFrame(schema=REJECTED)}
    deliveries.append(delivery, files)


def _not_yet_delivered(records: Records, rows: pl.DataFrame) -> pl.DataFrame:
    """Drops the rows that a file has delivered. Rows without ids are numbered as in a file."""
    first, last = rows.select(first=TIME.min(), last=TIME.max()).row(0)
    keys = [name for name in ("transaction_id", "row_hash") if name in rows.columns]
    scans = [
        records.deliveries.scan(one, "rows").with_columns(is_live=one.live is not None)
        for one in records.deliveries.in_force("transactions")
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
