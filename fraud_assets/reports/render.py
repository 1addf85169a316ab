"""Fills the HTML templates. Everything from a file is escaped."""

import math
import re
from datetime import date, datetime
from decimal import Decimal
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

MISSING = "–"


def _number(value: float | Decimal | None, decimals: int = 0) -> str:
    return MISSING if value is None or math.isnan(value) else f"{value:,.{decimals}f}"


def _percent(share: float | None, decimals: int = 0) -> str:
    return MISSING if share is None or math.isnan(share) else f"{share:.{decimals}%}"


def _when(moment: date | None) -> str:
    if isinstance(moment, datetime):
        return f"{moment:%Y-%m-%d %H:%M}"
    return MISSING if moment is None else moment.isoformat()


def _code(text: str) -> Markup:
    """Shows what a message has in backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _word(value: object) -> object:
    return ("no", "yes")[value] if isinstance(value, bool) else value


def _plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"


def render(template: str, **content: object) -> str:
    return _templates().get_template(template).render(page=template, **content)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("fraud_assets.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: MISSING if value is None else value,
    )
    environment.filters |= {"number": _number, "percent": _percent, "when": _when}
    environment.filters |= {"code": _code, "word": _word, "plural": _plural}
    return environment
