"""Keeps the quality libraries from importing Spark, which they do wherever it is installed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def without_spark() -> Iterator[None]:
    """It would cost a second, and in a notebook Spark Connect ends the process as it loads."""
    hidden = {"pyspark", "pyspark.sql.connect", "pyspark.pandas"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            sys.modules.pop(name, None)


import_without_spark = without_spark()(import_module)
