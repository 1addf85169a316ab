"""Checks for the optional libraries, and says how to install one that is missing."""

from importlib import import_module
from importlib.util import find_spec
from shlex import quote

from fraud_assets.base import bundled
from fraud_assets.base.errors import FraudError

ADVICE = "Install it"
MODULES = {
    "lightgbm": ("lightgbm",),
    "catboost": ("catboost",),
    "keras": ("keras", "jax"),
    "spark": ("pyspark",),
}


def is_installed(extra: str | None) -> bool:
    return extra is None or all(map(find_spec, MODULES[extra]))


def require(extra: str | None, needed_by: str) -> None:
    """Raises if the extra is missing. Otherwise imports it now, so that no timing includes that."""
    if not is_installed(extra):
        command = (
            f"make -C {quote(str(bundled.ROOT))} install EXTRAS={extra}"
            if (bundled.ROOT / "Makefile").exists()
            else f"pip install 'fraud-assets[{extra}]'"
        )
        raise FraudError(f"{needed_by} needs the optional {extra} extra. {ADVICE}: `{command}`.")
    for module in MODULES[extra] if extra else ():
        import_module(module)
