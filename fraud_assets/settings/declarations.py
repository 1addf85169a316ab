"""Defines how a user declares a history feature or an entity in fraud.toml."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from fraud_assets.settings.section import Duration, Section, Words

Aggregate = Literal["count", "sum", "mean", "max", "distinct", "seconds_since"]
LONGEST_WINDOW = timedelta(days=36_500)


def _check_name(name: str) -> str:
    if not re.fullmatch("[a-z][a-z0-9_]*", name):
        raise ValueError("begin the name with a letter, and use only a-z, digits and _")
    return name


Name = Annotated[str, AfterValidator(_check_name)]
Text = Annotated[str, Field(min_length=1)]
Columns = Annotated[Words, Field(min_length=1)]


class Declaration(Section, place="under [features.NAME]"):
    per: Columns
    """Whose history it is: a column, a list of columns, or an entity."""
    aggregate: Aggregate
    """`count`, `sum`, `mean`, `max`, `distinct`, or `seconds_since` the last such row."""
    of: Text | None = None
    """A column, or SQL over one row. Rows in which it is null are left out."""
    window: Duration | None = None
    """How far back to look, such as `"7d"`. Default: all of history."""
    where: Text | None = None
    """SQL over one row. Only the rows that meet it count."""
    says: str | None = None
    """The sentence for an alert's reasons, with `{}` in place of the value."""
    title: str = ""
    """A few words for tables. Default: from its name."""

    @field_validator("window")
    @classmethod
    def _check_window(cls, window: timedelta | None) -> timedelta | None:
        if window is not None and not timedelta(seconds=1) <= window <= LONGEST_WINDOW:
            raise ValueError(
                "give from one second to 100 years, or leave it out for all of history"
            )
        return window

    @field_validator("says")
    @classmethod
    def _check_says(cls, says: str | None) -> str | None:
        if says is not None and says.count("{}") != 1:
            raise ValueError("write {} once, where the value goes")
        return says

    @model_validator(mode="after")
    def _check_of(self) -> Self:
        if self.of is None and self.aggregate not in ("count", "seconds_since"):
            raise ValueError(f'say what to take the {self.aggregate} of, as in of = "amount"')
        return self
