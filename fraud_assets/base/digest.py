"""Computes the digests that show whether something has changed since it was recorded."""

import hashlib
import json


def digest(*parts: object) -> str:
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
