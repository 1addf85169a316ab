"""Times the analysts' pages, and how soon a card test reaches them."""

import time
from collections.abc import Iterator

import numpy as np
import polars as pl
from clients import Server

VIEWS, TESTED_CARDS, PATIENCE_SECONDS = 5, 20, 120


def page_seconds(server: Server, pages: dict[str, str]) -> Iterator[str]:
    for name, address in pages.items():
        seconds = []
        for _ in range(VIEWS):
            started = time.perf_counter()
            server.client.get(address, follow_redirects=True).raise_for_status()
            seconds.append(time.perf_counter() - started)
        yield f"{name} {np.median(seconds):.2f}"


def seconds_to_alarm(server: Server, log: pl.DataFrame) -> float:
    """Tests cards of a processor's log at a new merchant, and waits for the attack's page."""
    attempts = log.filter(type="authorization").unique("card_token").head(TESTED_CARDS)
    attempts = attempts.with_columns(
        token="test-" + pl.col("token"),
        user_transaction_time=pl.lit(log["user_transaction_time"].max()),
        mid=pl.lit("tested"),
        amount=pl.lit("1.00"),
        billing_amount=pl.lit("1.00"),
        response_code=pl.lit("05"),
    )
    started, first = time.perf_counter(), {"transaction": attempts["token"][0]}
    server.milliseconds(attempts)
    while (waited := time.perf_counter() - started) < PATIENCE_SECONDS:
        if server.client.get("/attack", params=first).is_success:
            return waited
        time.sleep(0.5)
    return float("inf")
