"""Lets Spark shuffle the rows, and runs the local engine's own function on each shard."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from fraud_assets.base import extras
from fraud_assets.base.errors import FraudError
from fraud_assets.features.catalogue import Pass
from fraud_assets.features.spilled import ROW, Engine, columns_for, pass_over, scan
from fraud_assets.settings import SparkSettings

DEFAULTS = {
    "spark.app.name": "fraud-assets",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
    "spark.sql.session.timeZone": "UTC",
    # Small row groups let the driver read back one period from every shard's file.
    "spark.hadoop.parquet.block.row.count.limit": "20000",
}
ON_LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}


@contextmanager
def on_spark(settings: SparkSettings) -> Iterator[Engine]:
    extras.require("spark", 'engine = "spark"')
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    options = DEFAULTS | {"spark.master": settings.master}
    if settings.master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        options |= ON_LOOPBACK
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    try:
        with SparkSession.builder.config(map=options | settings.options).getOrCreate() as session:
            yield lambda *job: _run_pass(session, settings.shard_rows, *job)
    except (Py4JError, PySparkException) as error:
        cause = " ".join(str(error).strip().splitlines()[:2])
        raise FraudError(
            f"Spark failed: {cause} It needs Java 17, and on every worker this package and the "
            "`folder` of [spark] in fraud.toml."
        ) from None


def _run_pass(
    session: Any, shard_rows: int, source: Path, target: Path, plan: Pass, count: int
) -> None:
    from pyspark.sql import functions
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

    columns = columns_for(plan)
    sample = pass_over(scan(source).select(columns).head(1).collect(), plan).to_arrow()
    schema = from_arrow_schema(sample.schema, prefer_timestamp_ntz=True)
    arrow_schema = to_arrow_schema(schema)

    def on_shard(rows: pa.Table) -> pa.Table:
        return pass_over(pl.DataFrame(rows), plan).to_arrow().cast(arrow_schema)

    shards = max(math.ceil(count / shard_rows), session.sparkContext.defaultParallelism)
    holder = functions.coalesce(plan.key, functions.col(ROW).cast("string"))
    # Spark would read these characters of a path as a pattern.
    path = "file://" + "".join(f"\\{c}" if c in "\\{}[]*?" else c for c in str(source))
    rows = session.read.parquet(path).select(*columns)
    sharded = rows.withColumn("shard:", functions.pmod(functions.xxhash64(holder), shards))
    grouped = sharded.repartition(shards, "shard:").groupBy("shard:")
    grouped.applyInArrow(on_shard, schema).write.parquet(f"file://{target}")
