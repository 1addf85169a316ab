"""Describes the API in a home's own columns, as OpenAPI."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from fraud_assets.ingest.messages import ANSWER, MessageReader
from fraud_assets.service.bodies import MAX_TRANSACTIONS


def specification(app: FastAPI, reader: MessageReader) -> dict[str, Any]:
    spec = get_openapi(title=app.title, version=version("fraud-assets"), routes=app.routes)
    for path, schema in ("/score", _request_schema(reader)), ("/outcomes", _outcome_schema(reader)):
        body = {"required": True, "content": {"application/json": {"schema": schema}}}
        for prefix in ("", "/drill"):
            spec["paths"][prefix + path]["post"]["requestBody"] = body
    return spec


def _request_schema(reader: MessageReader) -> dict[str, Any]:
    mapping = reader.layout.settings.transactions
    about = {name: ours for ours, names in mapping.columns.items() for name in names}
    fields = {name: f"Read as `{about.get(name, 'extra')}`." for name in reader.fields}
    if not reader.has_ids:
        fields["transaction_id"] = "Optional. Without it, an identical request is a retry."
    return _array_of(fields, [one for one in reader.fields if one not in reader.optional_fields])


def _outcome_schema(reader: MessageReader) -> dict[str, Any]:
    headers = reader.layout.settings.transactions.columns.get("response", [])
    fields = {"transaction_id": "As in the answer."} | dict.fromkeys(
        headers[:1], "Read as `response`."
    )
    fields[ANSWER] = "The cardholder's answer to a challenge: `confirmed` or `denied`."
    return _array_of(fields, ["transaction_id"])


def _array_of(fields: dict[str, str], required: list[str]) -> dict[str, Any]:
    plain = ["string", "number", "boolean", "null"]
    properties = {name: {"type": plain, "description": text} for name, text in fields.items()}
    item = {"type": "object", "properties": properties, "required": required}
    return {"type": "array", "maxItems": MAX_TRANSACTIONS, "items": item}
