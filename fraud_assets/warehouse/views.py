"""Lets a query of recent transactions read the usual views without joining all of history."""

from fraud_assets.base import bundled

VIEWS = {
    "payments": "cleaned/payments",
    "labels_now": "marts/labels_now",
    "final_labels": "cleaned/final_labels",
    "label_states": "cleaned/label_states",
    "training_set": "marts/training_set",
}
RECENT_LABELS = "labels as not materialized (from main.labels where known_at >= $start)"


def from_start(select: str) -> str:
    """Speeds up a query that reads no transaction before `$start`.

    No label is known before its transaction, so the older labels can be hidden. The views are
    spelt out because a stored one would still see them.
    """
    views = (f"{name} as not materialized ({bundled.sql(path)})" for name, path in VIEWS.items())
    return f"with {', '.join([RECENT_LABELS, *views])} from ({select})"
