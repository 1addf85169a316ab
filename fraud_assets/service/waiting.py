"""Joins the requests that wait for the scorer into one batch, which is flushed once."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from fraud_assets.decisions.live.scorer import Scored, Scorer, Unavailable

MOST_WAITING = 256
MOST_JOINED = 256
"""A request with more transactions goes alone, so that those before it need not wait for it."""


class Waiting(NamedTuple):
    objects: list[dict[str, Any]]
    reply: Future[Scored]


class WaitingRequests:
    """One thread serves the requests in the order that they came."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._line: deque[Waiting] = deque()
        self._worker = ThreadPoolExecutor(1)

    def join(self, objects: list[dict[str, Any]]) -> Future[Scored]:
        if len(self._line) >= MOST_WAITING:
            raise Unavailable(f"{MOST_WAITING} requests are waiting already. Try again soon.")
        self._line.append(request := Waiting(objects, Future()))
        # A turn finds nothing to do if an earlier one has taken this request along.
        self._worker.submit(lambda: self._serve(list(self._next_batch())))
        return request.reply

    def _next_batch(self) -> Iterator[Waiting]:
        rows = 0
        while self._line and (not rows or rows + len(self._line[0].objects) <= MOST_JOINED):
            if (request := self._line.popleft()).reply.set_running_or_notify_cancel():
                rows += len(request.objects)
                yield request

    def _serve(self, batch: list[Waiting]) -> None:
        if not batch:
            return
        try:
            results = self._scorer.score_together([request.objects for request in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0].reply.set_exception(error)
            else:
                # A bad request must not fail the others, and halving soon finds it.
                self._serve(batch[: len(batch) // 2])
                self._serve(batch[len(batch) // 2 :])
        else:
            for request, scored in zip(batch, results, strict=True):
                request.reply.set_result(scored)
