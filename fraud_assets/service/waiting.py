"""Joins the requests that wait for the scorer into one batch, which is flushed once."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from fraud_assets.decisions.live.parts import PART_ROWS, Scored, joined
from fraud_assets.decisions.live.scorer import Scorer, Unavailable

MOST_WAITING = 256
MOST_LARGE_WAITING = 16


class Waiting(NamedTuple):
    objects: list[dict[str, Any]]
    reply: Future[Scored]


class WaitingRequests:
    """One thread serves the requests in the order that they came.

    A large request goes in parts, each of which takes its turn among the small ones.
    """

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._line: deque[Waiting] = deque()
        self._worker, self._slicer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._large: set[Future[Scored]] = set()

    def join(self, objects: list[dict[str, Any]]) -> Future[Scored]:
        if len(objects) > PART_ROWS:
            return self._join_in_parts(objects)
        if len(self._line) >= MOST_WAITING:
            raise Unavailable(f"{MOST_WAITING} requests are waiting already. Try again soon.")
        self._line.append(request := Waiting(objects, Future()))
        # A turn finds nothing to do if an earlier one has taken this request along.
        self._worker.submit(lambda: self._serve(list(self._next_batch())))
        return request.reply

    def _join_in_parts(self, objects: list[dict[str, Any]]) -> Future[Scored]:
        if len(self._large) >= MOST_LARGE_WAITING:
            raise Unavailable(f"{MOST_LARGE_WAITING} batches are waiting already. Try again soon.")
        self._large.add(reply := self._slicer.submit(self._serve_in_parts, objects))
        reply.add_done_callback(self._large.discard)
        return reply

    def _serve_in_parts(self, objects: list[dict[str, Any]]) -> Scored:
        parts, turn = self._scorer.read_in_parts(objects), self._worker.submit
        for part in parts:
            turn(self._scorer.check_part, part).result()
        return joined(parts, [turn(self._scorer.score_part, part).result() for part in parts])

    def _next_batch(self) -> Iterator[Waiting]:
        rows = 0
        while self._line and (not rows or rows + len(self._line[0].objects) <= PART_ROWS):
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
