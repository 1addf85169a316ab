"""Turns whatever a library raises in fitting into a plain message."""

from collections.abc import Iterator
from contextlib import contextmanager

from fraud_assets.base.errors import FraudError


@contextmanager
def estimator_failures() -> Iterator[None]:
    """Raises any library's error as a `FraudError`, so that it stops only this one fit."""
    try:
        yield
    except FraudError:
        raise
    except Exception as error:
        raise FraudError(str(error).strip().partition("\n")[0] or type(error).__name__) from error
