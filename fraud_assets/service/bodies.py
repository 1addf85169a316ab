"""Reads a request's body, within the limits."""

from typing import Any

from fastapi import HTTPException, Request
from pydantic_core import from_json

MAX_BYTES, MAX_TRANSACTIONS = 5_000_000, 5_000


async def read_body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The body is over {MAX_BYTES:,} bytes. Send smaller batches.")
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BYTES:
            raise too_large
    return bytes(body)


def transactions_in(body: bytes) -> list[dict[str, Any]]:
    try:
        objects = from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=True)
    except ValueError as error:
        # The parser's message gives a line and a column, and quotes nothing.
        raise HTTPException(400, f"The body is not JSON in UTF-8: {error}.") from None
    if not isinstance(objects, list) or not all(isinstance(one, dict) for one in objects):
        raise HTTPException(422, "The body must be an array of objects, one for each transaction.")
    if len(objects) > MAX_TRANSACTIONS:
        raise HTTPException(413, f"A batch is at most {MAX_TRANSACTIONS:,} transactions.")
    return objects
