"""Compares a file's ids with those of earlier files, so that no row is doubled or erased."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from fraud_assets.base.errors import BadFile
from fraud_assets.ingest.types import with_steps

ID, TIME = pl.col("transaction_id"), pl.col("occurred_at")
# Fewer rows than this may be alike by chance.
ENOUGH_ROWS = 3
# A spreadsheet drops the seconds, which moves a row by less than this.
RESAVED_WITHIN = timedelta(minutes=1)


def check_overlap(rows: pl.DataFrame, earlier: Sequence[pl.LazyFrame], *, has_ids: bool) -> None:
    everything = pl.concat([rows.clear().lazy(), *earlier], how="diagonal_relaxed")
    if has_ids:
        _check_reversal_ids(rows, everything)
    if earlier:
        _check_resaved(rows, _around(rows, everything, RESAVED_WITHIN), has_ids)


def with_lasting_ids(
    rows: pl.DataFrame, last_reading: pl.LazyFrame | None, earlier: Sequence[pl.LazyFrame]
) -> pl.DataFrame:
    """Keeps the generated ids of a file without ids, though its hashes change with the mapping.

    Decisions and reports refer to those ids. So a row that is read again keeps the id of its line,
    and a row that repeats one of another file takes that row's id.
    """
    rows = rows.with_columns(row_hash=ID)
    known = [_around(rows, scan, timedelta()) for scan in earlier]
    sources = [("row_hash", one) for one in known if "row_hash" in one.columns and one.height]
    if last_reading is not None:
        sources.append(("line", last_reading.collect()))
    for key, source in sources:
        rows = rows.update(source.select(key, "transaction_id"), on=key)
    return rows


def with_live_ids(rows: pl.DataFrame, name: str, outdated: pl.LazyFrame) -> pl.DataFrame:
    """Gives rows the ids that the service gave. It cannot reread them, so time and amount match."""
    live = _around(rows, outdated, timedelta())
    live = live.join(rows, on="transaction_id", how="anti", maintain_order="left")
    likeness = ["occurred_at", "amount"]
    nth = pl.int_range(pl.len()).over(likeness)
    rows, live = rows.with_columns(nth=nth), live.select(*likeness, "transaction_id", nth=nth)
    if live.join(rows, on=[*likeness, "nth"], how="anti").height > live.height / 2:
        raise BadFile(
            f"it overlaps {name}, which the service read with an earlier mapping and other times "
            "or amounts. Without ids, that would double rows. Restore the mapping, or forget that."
        )
    return rows.update(live, on=[*likeness, "nth"]).drop("nth")


def check_comparable(rows: pl.DataFrame, file: str, outdated: pl.LazyFrame) -> None:
    """Refuses an overlap with a file read under an earlier mapping, whose row hashes differ."""
    if _around(rows, outdated, timedelta()).height:
        raise BadFile(
            f"it overlaps {file}, which was read with an earlier mapping. Without ids, that would "
            "double rows. Supply that file again first, or forget it."
        )


def _around(rows: pl.DataFrame, others: pl.LazyFrame, margin: timedelta) -> pl.DataFrame:
    first, last = rows.select(first=TIME.min(), last=TIME.max()).row(0)
    return others.filter(TIME.is_between(first - margin, last + margin)).collect()


def _check_reversal_ids(rows: pl.DataFrame, earlier: pl.LazyFrame) -> None:
    is_money_back = pl.col("step").is_in(["reversal", "refund"])
    ids = with_steps(rows.lazy()).filter(is_money_back).select(ID).collect().to_series()
    if ids.is_empty():
        return
    both = with_steps(pl.concat([rows.lazy(), earlier], how="diagonal_relaxed"))
    shared = both.filter(ID.is_in(ids.implode()), ~is_money_back)
    if count := shared.select(ID.n_unique()).collect().item():
        raise BadFile(
            f"{count:,} of its reversals or refunds have the id of a purchase, which they would "
            "replace. If the bank numbers them so, set `reversals_share_ids = true` under "
            "[transactions]."
        )


def _check_resaved(rows: pl.DataFrame, earlier: pl.DataFrame, has_ids: bool) -> None:
    """Refuses rows that a spreadsheet saved again without their ids' zeros or their seconds."""
    new = rows.join(earlier, on="transaction_id", how="anti") if earlier.height else rows.clear()
    likeness = [TIME.dt.truncate("1m"), pl.col("amount")]
    if has_ids:
        likeness.append(ID.str.strip_chars_start("0"))
    elif _has_seconds(rows) == _has_seconds(earlier):
        return
    repeats = new.select(likeness).join(
        earlier.select(likeness), on=[one.meta.output_name() for one in likeness], how="semi"
    )
    if repeats.height >= ENOUGH_ROWS:
        lost = "the leading zeros of their ids" if has_ids else "the seconds of their times"
        raise BadFile(
            f"{repeats.height:,} of its rows repeat earlier ones but for {lost}, as after saving "
            "in Excel, and would count twice. Load it as it was exported, or forget the other."
        )


def _has_seconds(rows: pl.DataFrame) -> bool:
    return (rows["occurred_at"].dt.second() > 0).any()
