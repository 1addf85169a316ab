"""Lists what the operators on labels answer for a key, which changes at few moments."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fraud_assets.features.codes import Floats
from fraud_assets.features.lookback import EVER, KEY_SPAN, Integers, on_clock, seconds_of
from fraud_assets.features.timeline import Timeline


@dataclass(frozen=True, slots=True)
class LabelTable:
    seconds: Integers
    answers: Floats
    """Each row holds from its second on, and has a column for each operator."""

    def at(self, second: int) -> Floats:
        return self.answers[self.seconds.searchsorted(second, "right") - 1]


def label_tables(timeline: Timeline, horizons: Integers) -> list[LabelTable]:
    """Returns a table of the timeline's operators for each key, from its horizon on."""
    starts, spans = on_clock(np.arange(len(horizons)), horizons), timeline.spans()
    windows = {operator.window for operator, _ in timeline.operators.values()} - {EVER}
    changes = np.concatenate([starts, spans.since, *(spans.since + one for one in windows)])
    changes = np.sort(changes[changes >= starts[changes // KEY_SPAN]])
    points = timeline.at(changes)
    answers = np.empty((len(changes), len(timeline.operators)))
    for column, name in enumerate(timeline.operators):
        answers[:, column] = timeline.answer(name, points)
    edges, seconds = [*changes.searchsorted(starts).tolist(), len(changes)], seconds_of(changes)
    return [LabelTable(seconds[a:b], answers[a:b]) for a, b in pairwise(edges)]
