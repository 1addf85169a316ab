"""Gives an entity's features for new rows, from what it keeps for their keys."""

from threading import Lock

import numpy as np
import polars as pl

from fraud_assets.base.columns import Row
from fraud_assets.features.arrivals import Arrivals
from fraud_assets.features.catalogue import Pass
from fraud_assets.features.codes import Codes, Floats, microseconds
from fraud_assets.features.feature_rows import FeatureRows
from fraud_assets.features.growing import Arrays, LabelLists
from fraud_assets.features.history import Shard, by_key, over_shards
from fraud_assets.features.lookback import EVER, KEY_SPAN, Integers, ranges
from fraud_assets.features.tape import NewRows, Tape
from fraud_assets.features.terms import Input
from fraud_assets.features.timeline import Timeline

ID, AMOUNT, SECOND = "transaction_id", Input("amount"), 1_000_000
OUT_OF_REACH = KEY_SPAN
"""No row is as late as this horizon."""


class LiveEntity:
    """A row may come late, change or go. The key's rows from its time on are then added again."""

    def __init__(self, plan: Pass, codes: Codes, labels: LabelLists) -> None:
        self.plan, self._codes, self._latest_horizon = plan, codes, -EVER
        self._inputs = {f"input:{at}": one for at, one in enumerate(plan.plan.inputs)}
        self._as_rows = FeatureRows(plan.features, codes)
        nothing = np.empty(0, np.int64)
        empty = Timeline(nothing, nothing, lambda: labels.gather(nothing))
        plan.plan.run(empty, [np.empty(0) for _ in self._inputs])
        self.tape = Tape(empty, labels, {"time": np.int64, **dict.fromkeys(self._inputs, float)})

    def load(self, rows: pl.DataFrame, horizon: int) -> None:
        """Takes in all the rows of some keys, in order. Those before `horizon` cannot change."""
        one_at_a_time, self._latest_horizon = Lock(), max(self._latest_horizon, horizon)

        def load(shard: Shard) -> None:
            keys = shard.rows[self.plan.key].gather(shard.timeline.firsts[:-1]).to_list()
            given: Arrays = dict(zip(self._inputs, shard.inputs, strict=True))
            given["time"] = microseconds(shard.rows["occurred_at"])
            with one_at_a_time:
                self.tape.load(keys, shard.timeline, horizon, shard.rows[ID], given)

        list(over_shards(rows, *by_key(rows[self.plan.key]), self.plan, self._codes, load))

    def reload(self, wanted: pl.DataFrame, rows: pl.DataFrame, horizon: int) -> None:
        """Loads the keys of the `wanted` rows again, also those that turn out to have no rows."""
        for key in set(wanted[self.plan.key]):
            del self.tape.numbers[key]
        self.load(rows, horizon)

    def out_of_reach(self, new: Arrivals) -> list[int]:
        """Lists the places of the rows whose key must be loaded from an earlier horizon first."""
        if new.seconds.min(initial=OUT_OF_REACH) >= self._latest_horizon:
            return []
        numbers, horizons = self.tape.numbers, self.tape.keys.arrays["horizon"]
        rows = enumerate(zip(new.rows[self.plan.key].to_list(), new.seconds.tolist(), strict=True))
        return [at for at, (key, now) in rows if key in numbers and now < horizons[numbers[key]]]

    def forget(self, new: Arrivals) -> None:
        """Puts every row of these keys out of reach."""
        _, numbers = self._keyed(new)
        self.tape.keys.arrays["horizon"][numbers] = self._latest_horizon = OUT_OF_REACH

    def put(self, new: Arrivals) -> list[Row]:
        """Adds rows, or replaces those of their ids, and returns their features."""
        features = np.full((len(self.plan.features), len(new.ids)), np.nan)
        places, numbers = self._keyed(new)
        if len(places):
            given = {name: new.floats(one) for name, one in self._inputs.items()} | new.labels
            given |= {"id": new.ids, "time": new.times}
            rows = {name: values[places] for name, values in given.items()} | {"key": numbers}
            if later := self._cut(numbers, new.seconds[places], set(new.ids)):
                rows = {name: np.append(values, later[name]) for name, values in rows.items()}
            features[:, places] = self._add(rows)[:, : len(places)]
        return self._as_rows.of(features)

    def remove(self, gone: Arrivals) -> None:
        places, numbers = self._keyed(gone)
        if later := self._cut(numbers, gone.seconds[places], set(gone.ids)):
            self._add(later)

    def relabel(self, judged: Arrivals, since: int) -> None:
        """Gives rows their present labels, which are the same as before until this second."""
        places, numbers = self._keyed(judged)
        horizons = self.tape.keys.arrays["horizon"]
        for at, number in zip(places, numbers, strict=True):
            labels = {name: values[at] for name, values in judged.labels.items()}
            is_kept = self.tape.relabel(number, judged.seconds[at], judged.ids[at], labels, since)
            if not is_kept or since < horizons[number]:
                horizons[number] = self._latest_horizon = OUT_OF_REACH
        numbers = numbers[horizons[numbers] < OUT_OF_REACH]
        if later := self._cut(numbers, np.full(len(numbers), since), set()):
            self._add(later)

    def ids_with_same_amount(self, new: Arrivals, within: int) -> list[str]:
        """Lists the rows that have the key and the amount of a new one, and are not long before."""
        (places, numbers), kept = self._keyed(new), self.tape.rows.arrays
        if not (counts := self.tape.count_from(numbers, new.seconds[places] - within)).any():
            return []
        near = ranges(self.tape.keys.arrays["end"][numbers] - counts, counts)
        (amounts,) = (kept[name] for name, one in self._inputs.items() if one == AMOUNT)
        return kept["id"][near[amounts[near] == new.floats(AMOUNT)[places].repeat(counts)]].tolist()

    def _keyed(self, new: Arrivals) -> tuple[Integers, Integers]:
        """Returns the places and the keys' numbers of the rows that have this entity at all."""
        keys = new.rows[self.plan.key].to_list()
        places = [at for at, key in enumerate(keys) if key is not None]
        return np.array(places, np.int64), self.tape.numbers_of([keys[at] for at in places])

    def _cut(self, numbers: Integers, seconds: Integers, gone: set[str]) -> Arrays | None:
        """Takes off the keys' rows from these seconds on, and returns those that are not gone."""
        counts = self.tape.count_from(numbers, seconds)
        if not counts.any():
            return None
        distinct, of_rows = np.unique(numbers, return_inverse=True)
        np.maximum.at(most := np.zeros(len(distinct), np.int64), of_rows, counts)
        taken = self.tape.cut(distinct, most)
        stays = np.array([one not in gone for one in taken["id"]])
        return {name: values[stays] for name, values in taken.items()} if stays.any() else None

    def _add(self, rows: Arrays) -> Floats:
        moments = list(zip(rows["time"].tolist(), rows["id"], strict=True))
        order = np.array(sorted(range(len(moments)), key=moments.__getitem__))
        rows = {name: values[order] for name, values in rows.items()}
        new = NewRows(self.tape, rows["key"], rows["time"] // SECOND, rows)
        features = self.plan.plan.run(new, [rows[name] for name in self._inputs])
        return np.array(features, float)[:, order.argsort()]
