"""Looks back over the rows of one card or merchant, and over the labels known so far.

Every key gets its own stretch of one integer clock. A window is then one ordered search, and a sum
is the difference of two running totals. The totals are integers, so a row's result is exactly the
same whichever other keys and later rows are in the frame.
"""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

HOUR, DAY = 3_600, 86_400
STRETCH = 2**34
"""Seconds of the clock for each key: over 500 years, with 1970 in the middle."""
EVER = STRETCH // 4
"""A window that reaches back past a key's first row."""

CLOCK, INDEX = pl.col("clock"), pl.col("index")


def _on_clock(time: pl.Expr, *, round_up: bool = False) -> pl.Expr:
    seconds = (time.dt.epoch("us") + (999_999 if round_up else 0)) // 1_000_000
    return pl.col("key") * STRETCH + seconds.clip(-EVER, EVER) + STRETCH // 2


def _search(ordered: pl.Series, moments: pl.Series) -> pl.Series:
    """How many of `ordered` are at or before each moment. Both rise, so one merge finds all."""
    counted = ordered.to_frame("at").with_row_index("count", 1)
    found = moments.to_frame("at").join_asof(counted, on="at", check_sortedness=False)
    return found["count"].fill_null(0).cast(pl.Int32)


def _totals(values: pl.Series) -> pl.Expr:
    """Element n is the sum of the first n values."""
    return pl.lit(pl.concat([pl.Series([0], dtype=values.dtype), values.cum_sum()], rechunk=True))


class Timeline:
    """Whole cards or whole merchants.

    `rows` are in (key, time, id) order, and `key` is an integer. Each label has the `index` of its
    row, and the time when a later label superseded it, if one did. A key's labels are in the order
    of their rows.
    """

    def __init__(self, rows: pl.DataFrame, labels: pl.DataFrame) -> None:
        self.rows = rows.with_columns(
            index=pl.int_range(pl.len(), dtype=pl.Int32), clock=_on_clock(pl.col("occurred_at"))
        )
        is_first = pl.col("key").ne_missing(pl.col("key").shift())
        self.add(first_index=pl.when(is_first).then(INDEX).forward_fill())
        self._labels = labels

    def add(self, **columns: pl.Expr) -> None:
        """Computes columns that later expressions use."""
        self.rows = self.rows.lazy().with_columns(**columns).collect(engine="in-memory")

    def count(self, window: int) -> pl.Expr:
        """The rows of the last `window` seconds, up to and including this one."""
        return INDEX - self._start(window) + 1

    def sum(self, integers: pl.Expr, window: int) -> pl.Expr:
        totals = integers.cum_sum()
        return totals - (totals - integers).gather(self._start(window))

    def max(self, column: str, window: int) -> pl.Expr:
        # A rolling window would take in later rows of the same second, so that second is apart.
        if (same_second := f"max_{column}_this_second") not in self.rows.columns:
            is_tied = (CLOCK.shift() == CLOCK) | (CLOCK.shift(-1) == CLOCK)
            ties = self.rows.select("index", "clock", column).filter(is_tied)
            running = ties.select(pl.col(column).cum_max().over("clock")).to_series()
            self.add(
                **{same_second: pl.lit(self.rows[column].clone().scatter(ties["index"], running))}
            )
        earlier = pl.col(column).rolling_max_by(CLOCK.set_sorted(), f"{window}i", closed="none")
        return pl.max_horizontal(earlier, same_second)

    def previous(self, value: pl.Expr, steps: int = 1) -> pl.Expr:
        return pl.when(INDEX - steps >= pl.col("first_index")).then(value.shift(steps))

    def days_since(self, moment: pl.Expr) -> pl.Expr:
        """Null where the moment on the clock is another key's."""
        return pl.when(moment >= pl.col("key") * STRETCH).then((CLOCK - moment) / DAY)

    def known(self, condition: pl.Expr) -> "KnownLabels":
        """The labels that meet a condition on `is_fraud` and on their transaction's columns."""
        needed = set(condition.meta.root_names()) - {"is_fraud"}
        news = self.news.hstack([self.rows[name].gather(self.news["index"]) for name in needed])
        return KnownLabels(self, news.filter(condition))

    def as_of_last_label(self, value: pl.Expr) -> pl.Expr:
        """An expression over `news`, as it stood when each row took place."""
        values = self.news.select(value).to_series()
        return pl.lit(values.extend_constant(None, 1).shift()).gather(pl.lit(self._news_seen))

    @cached_property
    def news(self) -> pl.DataFrame:
        """The labels in the order they became known. Each holds from `since` to `until`."""
        labels = self._labels.hstack(self.rows.select("key", "clock")[self._labels["index"]])
        # A label never counts in its transaction's own second, so never for its own row.
        since = pl.max_horizontal(_on_clock(pl.col("known_at"), round_up=True), CLOCK + 1)
        until = _on_clock(pl.col("superseded_at"), round_up=True).clip(lower_bound=since)
        news = labels.select(
            "index",
            "clock",
            "is_fraud",
            since=since,
            until=until.fill_null((pl.col("key") + 1) * STRETCH - 1),
            is_final=pl.col("superseded_at").is_null(),
        )
        return news.filter(pl.col("since") < pl.col("until")).sort("since", maintain_order=True)

    @cached_property
    def _news_seen(self) -> pl.Series:
        return _search(self.news["since"], self.rows["clock"])

    def _start(self, window: int) -> pl.Expr:
        if window == EVER:
            return pl.col("first_index")
        if (name := f"start_{window}") not in self.rows.columns:
            clock = self.rows["clock"]
            self.add(**{name: pl.lit(_search(clock, clock - window))})
        return pl.col(name)


@dataclass
class KnownLabels:
    """Some of a timeline's labels. At each row, only those in force by then count."""

    timeline: Timeline
    news: pl.DataFrame

    def count(self, window: int = EVER) -> pl.Expr:
        """The labels that became known in the last `window` seconds."""
        _, ended = self._superseded if window == EVER else self._ended(window)
        return pl.lit(self._begun - ended)

    def sum(self, column: str) -> pl.Expr:
        values = self.timeline.rows[column].gather(self.news["index"])
        order, ended = self._superseded
        begun = _totals(values).gather(pl.lit(self._begun))
        return begun - _totals(values.gather(order)).gather(pl.lit(ended))

    def newest_transaction(self) -> pl.Expr:
        """Its moment on the clock."""
        clock, final = self.timeline.rows["clock"], self.news.filter("is_final")
        seen = self._begun if final.height == self.news.height else _search(final["since"], clock)
        best = final["clock"].cum_max()
        newest = best.extend_constant(None, 1).shift().gather(seen)

        # A label that is later overturned matters only until a final one is newer than it.
        passing = self.news.filter(~pl.col("is_final"))
        if passing.height:
            outdone = (
                final["since"]
                .extend_constant(None, 1)
                .gather(best.search_sorted(passing["clock"], "right"))
            )
            until = passing.select(pl.min_horizontal("until", outdone)).to_series()
            rows = pl.int_ranges(
                clock.search_sorted(passing["since"], "left"), clock.search_sorted(until, "left")
            )
            spans = passing.select("clock", index=rows).explode("index", empty_as_null=False)
            better = spans.group_by("index").agg(pl.max("clock"))
            others = pl.repeat(None, len(clock), dtype=pl.Int64, eager=True)
            return pl.max_horizontal(
                pl.lit(newest), pl.lit(others.scatter(better["index"], better["clock"]))
            )
        return pl.lit(newest)

    @cached_property
    def _begun(self) -> pl.Series:
        return _search(self.news["since"], self.timeline.rows["clock"])

    @cached_property
    def _superseded(self) -> tuple[pl.Series, pl.Series]:
        return self._ended(EVER)

    def _ended(self, window: int) -> tuple[pl.Series, pl.Series]:
        """The order in which the labels stop counting, and how many have at each row."""
        ends = self.news.select(pl.min_horizontal("until", pl.col("since") + window)).to_series()
        order = ends.arg_sort()
        return order, _search(ends.gather(order), self.timeline.rows["clock"])
