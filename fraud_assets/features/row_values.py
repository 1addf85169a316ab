"""Works out the SQL over one row that users give in their declarations."""

from collections.abc import Sequence
from dataclasses import dataclass

from fraud_assets.base.database import connect, identifier
from fraud_assets.base.digest import digest
from fraud_assets.features.frame_query import FrameQuery


@dataclass(frozen=True)
class Sql:
    text: str
    columns: tuple[str, ...]

    @property
    def name(self) -> str:
        """No column of a user's has a colon in its name. DuckDB's names ignore letter case."""
        return f"sql:{digest(self.text)}"


def row_values(wanted: Sequence[Sql]) -> FrameQuery:
    # One odd value must not stop a night or a payment, so it counts as missing.
    items = ", ".join(f"try(\n{one.text}\n) as {identifier(one.name)}" for one in wanted)
    return FrameQuery(connect(), f"select {items} from given")
