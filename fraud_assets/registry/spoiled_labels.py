"""Checks whether the newest labels can be believed. They are too new for any test of a model.

The twin has seen none of them. Real frauds stand out to it even when their pattern is new, and
come in numbers like the usual ones. The rows that a broken feed names do neither.
"""

from datetime import datetime

import numpy as np
import polars as pl

from fraud_assets.evaluation.bootstrap import card_copies, interval, with_card_index
from fraud_assets.modeling.examples import Floats
from fraud_assets.modeling.known_rows import LABELLING, known_rows
from fraud_assets.modeling.model import Model
from fraud_assets.modeling.windows import IS_FRAUD, MIN_FRAUDS, TIME, label_at
from fraud_assets.settings import Settings

RISKIEST_SHARE = 0.1
"""A fraud stands out if it is among this share of the transactions, by the twin's score."""
COMPARED_ROWS = 5_000
LEAST_STANDING_OUT = 2 / 3
"""New frauds must stand out at least this often, relative to how often frauds usually do."""
MOST_TIMES_USUAL = 5


def doubt_newest_labels(
    rows: pl.DataFrame, twin: Model, as_of: datetime, settings: Settings
) -> str | None:
    """Returns what speaks, beyond chance, against the labels that came after the twin."""
    training = twin.manifest.training
    since = f"since {training.as_of:%Y-%m-%d}"
    was_fraud = label_at(training.as_of).fill_null(False).alias("was_fraud")
    labels = rows.select(TIME, IS_FRAUD, "card_id", *LABELLING, was_fraud).with_row_index("place")
    known = known_rows(labels, as_of, settings)
    withdrawn = known.filter("was_fraud", ~IS_FRAUD).height
    if withdrawn > training.train_frauds / 2:
        return f"{withdrawn:,} of {training.train_frauds:,} known frauds were withdrawn {since}"

    new = rows[known.filter(IS_FRAUD, ~pl.col("was_fraud"))["place"]]
    later = rows.filter(training.as_of <= TIME)
    if new.height < MIN_FRAUDS or later.is_empty():
        return None
    if unlike := _unlike_fraud(new, later, twin):
        return f"of the {new.height:,} frauds that became known {since}, {unlike}"
    expected = later["weight"].sum() * twin.operating_points["precision"][-1]
    if interval(_copies(new).sum(axis=1))[1] > MOST_TIMES_USUAL * expected:
        return f"{new.height:,} frauds became known {since}, where {expected:,.0f} are usual"
    return None


def doubt_backdated_labels(
    rows: pl.DataFrame, unseen: pl.Series, champion: Model, twin_as_of: datetime
) -> str | None:
    """Returns what speaks against older frauds from files that the champion has not seen."""
    is_unseen = pl.col("transaction_id").is_in(unseen.implode())
    new, later = rows.filter(is_unseen, label_at(twin_as_of)), rows.filter(twin_as_of <= TIME)
    if new.height < MIN_FRAUDS or later.is_empty() or champion.operating_points.is_empty():
        return None
    unlike = _unlike_fraud(new, later, champion)
    return unlike and f"of {new.height:,} older frauds that are new to the champion, {unlike}"


def _unlike_fraud(frauds: pl.DataFrame, others: pl.DataFrame, model: Model) -> str | None:
    compared = model.score(others.gather_every(others.height // COMPARED_ROWS + 1))["score"]
    stands_out = (model.score(frauds)["score"] > compared.quantile(1 - RISKIEST_SHARE)).to_numpy()
    copies, flagged = _copies(frauds), pl.col("flagged")
    share, _, highest_share = interval(copies @ stands_out / copies.sum(axis=1))
    riskiest = model.operating_points.filter(flagged <= RISKIEST_SHARE * flagged.max())
    usual = riskiest.select(pl.max("recall").fill_null(0)).item()
    if highest_share >= LEAST_STANDING_OUT * usual:
        return None
    return f"{1 - share:.0%} look like any other transaction, where {1 - usual:.0%} usually do"


def _copies(frauds: pl.DataFrame) -> Floats:
    """Returns how often each row counts in each resample of the cards."""
    cards = with_card_index(frauds)["card"]
    return np.array([one[cards] for one in card_copies(cards.n_unique())])
