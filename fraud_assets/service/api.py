"""Defines the routes that programs use."""

import asyncio
from time import perf_counter
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field
from pydantic_core import to_json

from fraud_assets.decisions.live.scorer import Scorer, Unavailable
from fraud_assets.ingest.messages import BadMessage
from fraud_assets.service.bodies import read_body, transactions_in
from fraud_assets.service.metrics import Metrics
from fraud_assets.service.problems import problem
from fraud_assets.service.waiting import WaitingRequests
from fraud_assets.settings.policy import Action


class Answer(BaseModel):
    transaction_id: str = Field(description="The one sent or, without ids, a hash of the row.")
    score: float | None = Field(
        description="The probability of fraud; null for a clearing, or where no model can score it."
    )
    is_alert: bool = Field(description="Whether the score reaches the model's threshold.")
    reasons: list[str] = Field(description="The three features that raised it most, for an alert.")
    model_version: int | None = Field(description="The model that scored it.")
    action: Action = Field(description="`approve`, `review`, `challenge` or `decline`.")
    rules: list[str] = Field(description="The rules that fired, shadow rules included.")
    policy_version: int | None = Field(description="The policy that decided; null for a clearing.")


class Recorded(BaseModel):
    recorded: int = Field(description="The outcomes that were new, or corrected an earlier one.")
    unchanged: int = Field(description="Those that were known already.")


class Checked(BaseModel):
    checked: int = Field(description="The outcomes, all of which have the right form.")


class Problem(BaseModel):
    detail: str
    field: str | None = None
    index: int | None = Field(None, description="The transaction's place in the array, from 0.")


PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": text}
    for status, text in {
        400: "Not JSON.",
        401: "The token is missing or wrong.",
        403: "The token is not one for scoring.",
        413: "Over a limit.",
        422: "A transaction cannot be read. Nothing of the request was recorded.",
        503: "It cannot score for now, or too many requests wait. Send the request again.",
    }.items()
}


def api_routes(scorer: Scorer) -> APIRouter:
    router, metrics, waiting = APIRouter(), Metrics(), WaitingRequests(scorer)

    @router.post("/score", response_model=list[Answer], responses=PROBLEMS)
    async def score(request: Request) -> Response:
        """Scores an array of transactions, which are recorded before the reply.

        A transaction that was answered before gets the same answer, and counts once.
        """
        started, status = perf_counter(), 500
        try:
            objects = transactions_in(await read_body(request))
            if "simulated" in request.query_params and not scorer.snapshot.records.is_built_in:
                raise HTTPException(
                    409, "This home is real, and takes simulated rows only as a drill."
                )
            answers = []
            if objects:
                scored = await asyncio.wrap_future(waiting.join(objects))
                metrics.count(scored.counts, scored.decided)
                answers = scored.answers
            status = 200
            return Response(to_json(answers), media_type=JSONResponse.media_type)
        except (HTTPException, BadMessage, Unavailable) as error:
            status = (response := problem(request, error)).status_code
            return response
        finally:
            metrics.requests.labels(status).inc()
            metrics.seconds.observe(perf_counter() - started)

    @router.post("/outcomes", response_model=Recorded, responses=PROBLEMS)
    async def outcomes(request: Request) -> Response:
        """Records what became of transactions after they were scored.

        It takes an array of `transaction_id` with the home's response column, `challenge_answer`
        or both, and records them before the reply. The same outcome again changes nothing, and
        another one corrects it.
        """
        objects = transactions_in(await read_body(request))
        recorded = await run_in_threadpool(scorer.record_outcomes, objects) if objects else 0
        metrics.responses.inc(recorded)
        return JSONResponse({"recorded": recorded, "unchanged": len(objects) - recorded})

    @router.post("/drill", response_model=list[Answer], responses=PROBLEMS)
    async def drill(request: Request) -> Response:
        """Scores without recording. It takes the columns of `raw_transactions`."""
        return await drilled(request, are_mapped=True)

    @router.post("/drill/score", response_model=list[Answer], responses=PROBLEMS)
    async def drill_score(request: Request) -> Response:
        """Takes what `/score` takes, and answers as it would, but records nothing."""
        return await drilled(request, are_mapped=False)

    async def drilled(request: Request, *, are_mapped: bool) -> Response:
        answers = []
        if objects := transactions_in(await read_body(request)):
            answers = (await run_in_threadpool(scorer.drill, objects, are_mapped)).answers
        metrics.transactions.labels("drill").inc(len(answers))
        return JSONResponse(answers)

    @router.post("/drill/outcomes", response_model=Checked, responses=PROBLEMS)
    async def drill_outcomes(request: Request) -> Response:
        """Checks the form of what `/outcomes` takes, and records nothing."""
        if objects := transactions_in(await read_body(request)):
            await run_in_threadpool(scorer.snapshot.reader.read_outcomes, objects)
        return JSONResponse({"checked": len(objects)})

    @router.get("/health", responses={503: PROBLEMS[503]})
    def health() -> dict[str, Any]:
        """200 while it can score and record. It needs no token."""
        scorer.check_health()
        policy = scorer.state.policy
        return {
            "model_version": scorer.champion(),
            "warehouse": scorer.snapshot.generation,
            "policy_version": policy.decider.version,
            "policy_refused": policy.fault is not None,
        }

    @router.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        """Counts, latencies, actions and rule hits, for Prometheus."""
        try:
            metrics.champion.set(health()["model_version"] or 0)
        except Unavailable:
            metrics.champion.set(0)
        metrics.show_policy(scorer.state.policy)
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router
