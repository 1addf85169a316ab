"""Decides, with the night's own SQL, which clearings have no purchase and so count as one.

Such a clearing is a *stand-in*. A late purchase, a response or another clearing may end that, or
begin it, so all the clearings of the card are then matched again.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

import polars as pl

from fraud_assets.base.columns import Row
from fraud_assets.base.database import connect
from fraud_assets.base.schema import payment_id_of
from fraud_assets.decisions.live.clearings import without_clearings
from fraud_assets.decisions.live.history import History
from fraud_assets.decisions.live.recent import replaced
from fraud_assets.features.frame_query import FrameQuery
from fraud_assets.ingest.values.numbers import MONEY
from fraud_assets.warehouse.cleaning import clearings_query

ID, CLEARING_ID = "transaction_id", "clearing_id"
MOVEMENTS = pl.Schema(
    {
        **dict.fromkeys((ID, "original_id", "type", "card_id", "merchant_id"), pl.String()),
        "occurred_at": pl.Datetime("us"),
        "amount": MONEY,
        "is_declined": pl.Boolean(),
    }
)
MATCHES = "with answered as (select *, 0 as delivery, 0 as line from given) from ({})"
CLEARS_WITHIN = timedelta(days=31)


class Change(NamedTuple):
    gone: pl.DataFrame | None = None
    """These stand-ins count no more."""
    new_stand_ins: pl.DataFrame | None = None
    """These clearings now count as purchases, and are mapped as such."""
    unanswered: tuple[str, ...] = ()
    """These purchases have no response, but a clearing now shows their approval."""


class Matching:
    def __init__(self, history: History) -> None:
        self._history, self._clearings = history, history.clearings
        (connection := connect()).execute("set threads = 1")
        self._matches = FrameQuery(connection, MATCHES.format(clearings_query()))
        self._awaited: dict[str, set[str]] = defaultdict(set)
        self._unnamed_until: dict[str | None, datetime] = {}
        self._note(history.snapshot.unnamed_clearings.rows(named=True))

    def change(self, payments: pl.DataFrame, clearings: pl.DataFrame) -> Change:
        """Returns what follows from rows that are new, or have a new response."""
        if "type" not in payments.columns:
            return Change()
        new, steps = _movements(payments), _movements(clearings)
        doubtful, unanswered = [row for row in new if self._may_rematch(row)], []
        if steps:
            named = self._history.with_ids(list(map(_named_by, steps)), [self._history.real])
            known = {row[ID]: row for row in (*_movements(named), *new) if not row.get(CLEARING_ID)}
            for step in steps:
                purchase = known.get(_named_by(step))
                if not purchase or not self._plainly_follows(step, purchase):
                    doubtful.append(step)
                elif step["type"] == "clearing" and not step["is_declined"]:
                    unanswered += [purchase[ID]] * (purchase["is_declined"] is None)
        change = self._rematched(doubtful, new, clearings) if doubtful else Change()
        return change._replace(unanswered=(*unanswered, *change.unanswered))

    def _may_rematch(self, row: Row) -> bool:
        """A clearing that names no purchase may belong to any that is not later than itself."""
        is_in_time = row["occurred_at"] <= self._unnamed_until.get(row["card_id"], datetime.min)
        return is_in_time or (bool(self._awaited) and payment_id_of(row[ID]) in self._awaited)

    def _plainly_follows(self, step: Row, purchase: Row) -> bool:
        """Most clearings name a purchase of their card, and that takes no query."""
        is_purchase = purchase["type"] == "purchase" and purchase["amount"] >= 0
        is_awaited = payment_id_of(step[ID]) in self._awaited
        is_same_card = purchase["card_id"] == step["card_id"]
        return is_purchase and is_same_card and not is_awaited and not self._may_rematch(purchase)

    def _rematched(self, doubtful: list[Row], new: list[Row], given: pl.DataFrame) -> Change:
        history, clearings = self._history, self._clearings
        waiting = clearings.came_with(
            one for row in doubtful for one in self._awaited.get(payment_id_of(row[ID]), ())
        )
        cards = {*(row["card_id"] for row in doubtful), *waiting["card_id"]} - {None}
        steps = replaced(replaced(clearings.of_cards(cards), waiting), given[waiting.columns])
        # The purchase of a loaded clearing near the horizon may lie before it.
        start = history.snapshot.horizon + CLEARS_WITHIN
        ours = {*(row[ID] for row in doubtful), *waiting[ID]}
        open_ = [
            row
            for row in _movements(steps)
            if row[ID] in ours or (row["card_id"] in cards and row["occurred_at"] >= start)
        ]
        ids = {one for row in open_ for one in (row[ID], payment_id_of(row[ID]), _named_by(row))}
        steps = replaced(clearings.came_with(ids), steps)
        rows = history.with_ids(list(ids), [history.real])
        if "card_id" in history.snapshot.by:
            rows = replaced(rows, history.rows_of("card_id", list(cards)))
        rows = without_clearings(rows)
        known = {row[ID]: row for row in _movements(rows) if not row[CLEARING_ID]}
        known |= {row[ID]: row for row in (*new, *_movements(steps))}
        found = self._matches.rows(pl.DataFrame(list(known.values()), MOVEMENTS))
        open_ids = {row[ID] for row in open_}
        found = [one for one in found if one[CLEARING_ID] in open_ids]
        self._note(
            known[one[CLEARING_ID]] | {"matched_by": one["matched_by"]}
            for one in found
            if one["matched_by"] != "id"
        )
        alone = {one[CLEARING_ID]: one[ID] for one in found if one[ID] and not one["matched_by"]}
        before = {
            clearing: own for clearing, own in rows[CLEARING_ID, ID].rows() if clearing in open_ids
        }
        gone, added = (
            [clearing for clearing, own in one.items() if other.get(clearing) != own]
            for one, other in ((before, alone), (alone, before))
        )
        cleared = (one[ID] for one in found if one[ID] and one["matched_by"])
        new_stand_ins = steps.filter(pl.col(ID).is_in(added)).with_columns(
            pl.col(ID).replace(alone),
            pl.col("is_declined").fill_null(False),
            clearing_id=ID,
            type=pl.lit("purchase"),
        )
        return Change(
            rows.filter(pl.col(CLEARING_ID).is_in(gone)) if gone else None,
            new_stand_ins if added else None,
            tuple(one for one in cleared if known[one]["is_declined"] is None),
        )

    def _note(self, unnamed: Iterable[Row]) -> None:
        """Notes the clearings that have found no purchase by its id."""
        for row in unnamed:
            if not row["matched_by"]:
                self._awaited[_named_by(row)].add(row[ID])
            if row["card_id"] and not row.get("original_id"):
                until = self._unnamed_until.get(row["card_id"], datetime.min)
                self._unnamed_until[row["card_id"]] = max(until, row["occurred_at"])


def _movements(rows: pl.DataFrame) -> list[Row]:
    names = [name for name in rows.columns if name in MOVEMENTS or name == CLEARING_ID]
    return rows[names].rows(named=True) if rows.height else []


def _named_by(clearing: Row) -> str:
    return payment_id_of(clearing.get("original_id") or clearing[ID])
