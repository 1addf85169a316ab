"""Generates transactions on the real cards and merchants, with a GAN fitted on real rows."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraud_assets.modeling.generators import fit_gan

KEYS = ("card_id", "merchant_id")
TIME = pl.col("occurred_at")


def generate(rows: pl.DataFrame, count: int, start: datetime) -> pl.DataFrame:
    """Generates rows from `start` on, with the columns, daily rate and times of day of `rows`."""
    span = rows.select(TIME.max() - TIME.min()).item()
    daily = rows.height / max(span / timedelta(days=1), 1)
    rows = rows.with_columns(occurred_at=TIME - TIME.dt.truncate("1d")).drop("transaction_id")
    keys = [key for key in KEYS if rows[key].count()]
    own = {key: _constant_within(rows, key) for key in keys}
    learnt = [name for name in rows.columns if not any(name in names for names in own.values())]

    # Each column is learnt as the places of its values. Cards and merchants stand in the order of
    # their usual amount, so that the GAN can match an amount to a card that might pay it.
    orders = {name: _ordered(rows, name, is_key=name in keys) for name in learnt}
    joined = (
        rows.join(order.with_row_index("place"), on=name, nulls_equal=True, maintain_order="left")
        for name, order in orders.items()
    )
    places = [one["place"] for one in joined]
    drawn = fit_gan(np.column_stack(places)).draw(max(count, round(daily)))
    made = pl.DataFrame(
        [order.to_series()[drawn[:, at]] for at, order in enumerate(orders.values())]
    )
    for key, names in own.items():
        fixed = rows.select(key, *(set(names) - set(made.columns))).unique(key)
        made = made.join(fixed, on=key, how="left", nulls_equal=True)

    midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
    day = (pl.int_range(pl.len()) / daily).cast(int) + (start - midnight > TIME)
    dated = made.with_columns(occurred_at=midnight + pl.duration(days=day) + TIME)
    return dated.sort(TIME).head(count)


def _constant_within(rows: pl.DataFrame, key: str) -> list[str]:
    """Returns the columns that belong to a card or a merchant, such as its limit or its place."""
    others = pl.exclude(*KEYS, "occurred_at", "amount")
    most = rows.group_by(key).agg(others.n_unique()).drop(key).max()
    return [column.name for column in most if column[0] == 1]


def _ordered(rows: pl.DataFrame, name: str, is_key: bool) -> pl.DataFrame:
    if is_key:
        usual = rows.group_by(name).agg(pl.col("amount").cast(float).mean())
        return usual.sort("amount", name).select(name)
    return rows.select(pl.col(name).unique().sort())
