"""Fills the HTML templates. Everything from a file is escaped."""

from datetime import date, datetime
from decimal import Decimal

from jinja2 import Environment, PackageLoader, StrictUndefined

MISSING = "–"


def _number(value: float | Decimal | None, decimals: int = 0) -> str:
    return MISSING if value is None else f"{value:,.{decimals}f}"


def _percent(share: float | None, decimals: int = 0) -> str:
    return MISSING if share is None else f"{share:.{decimals}%}"


def _when(moment: date | None) -> str:
    if isinstance(moment, datetime):
        return f"{moment:%Y-%m-%d %H:%M}"
    return MISSING if moment is None else moment.isoformat()


def render(template: str, **content: object) -> str:
    environment = Environment(
        loader=PackageLoader("fraud_assets.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: MISSING if value is None else value,
    )
    environment.filters |= {"number": _number, "percent": _percent, "when": _when}
    return environment.get_template(template).render(**content)
