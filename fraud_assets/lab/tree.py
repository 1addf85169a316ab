"""Describes the top of a decision tree in the features' own names and units."""

import numpy as np
from pydantic import BaseModel

from fraud_assets.modeling.estimators.arrays import LEAF, Forest
from fraud_assets.modeling.member import Member

LEVELS = 3


class Branch(BaseModel, frozen=True):
    fraud_share: float
    """Frauds have this share of the training weight that reaches the branch."""
    question: str | None = None
    answers: list["Branch"] = []
    """The answers are for no and for yes. The drawing stops at a question without answers."""


def top_of_tree(member: Member) -> Branch:
    tree, columns = member.predictor, member.encoder.columns()
    assert isinstance(tree, Forest)

    def branch(node: int, level: int) -> Branch:
        if tree.left[node] == LEAF:
            return Branch(fraud_share=tree.value[node])
        column = int(tree.column[node])
        feature, name = columns[column] if columns else (f"component {column + 1}",) * 2
        limit = member.encoder.unscaled(column, np.array([tree.threshold[node]]))[0]
        below = (tree.left[node], tree.right[node]) if level < LEVELS else ()
        return Branch(
            fraud_share=tree.value[node],
            question=f"{name} > {limit:.4g}" if name == feature else name,
            answers=[branch(child, level + 1) for child in below],
        )

    return branch(0, 0)
