"""Filters one tool result. On any doubt or failure the result stays as it was."""

import asyncio
import logging
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for
from referencing import Registry

from sidecar.core.client import Client
from sidecar.core.errors import UnavailableError
from sidecar.filter.protection import MARKER

log = logging.getLogger(__name__)

Json = dict[str, Any]

RESTORE_TOOL = "restore_trimmed_fields"
TIMEOUT_S = 15
REPAIR_ROUNDS = 8


async def filter_result(client: Client, result: Json, context: Json, schema: Json | None) -> Json:
    if result.get("isError"):
        return result

    async def trim(payload: Any) -> Json:
        body = context | {"payload": payload, "restore_with": f"tool {RESTORE_TOOL}"}
        reply: Json = (await client.post("/v1/filter", body, TIMEOUT_S)).json()
        return reply

    filtered = dict(result)
    try:
        blocks = []
        for block in result.get("content") or ():
            is_json = block.get("type") == "text" and block["text"].lstrip().startswith(("{", "["))
            blocks.append(
                block | {"text": (await trim(block["text"]))["payload"]} if is_json else block
            )
        if blocks:
            filtered["content"] = blocks
        if whole := result.get("structuredContent"):
            part = (await trim(whole))["payload"]
            fitted = await asyncio.to_thread(_fit_schema, part, whole, schema) if schema else part
            # Many clients show the model this form alone, so it must carry the marker itself.
            if has_marker(fitted):
                filtered["structuredContent"] = fitted
    except UnavailableError as error:
        log.warning("Passing a result on unfiltered. %s", error)
        return result
    return filtered


def has_marker(value: Any) -> bool:
    marks = (v for k, v in value.items() if k.startswith(MARKER)) if isinstance(value, dict) else ()
    return any(isinstance(mark, dict) and "handle" in mark for mark in marks)


def _fit_schema(part: Any, whole: Any, schema: Json) -> Any:
    """Puts back whatever the schema requires, and leaves out a marker that it forbids."""
    # An empty registry, so that a $ref to a URL is an error and not a download.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    for _ in range(REPAIR_ROUNDS):
        if not (errors := list(validator.iter_errors(part))):
            return part
        for error in errors:
            holder, ours, theirs, key = None, part, whole, None
            for key in error.absolute_path:
                if key not in (theirs if isinstance(theirs, dict) else range(len(theirs))):
                    return whole  # the schema finds fault with the marker
                holder, ours, theirs = ours, ours[key], theirs[key]
            if error.validator == "required" and isinstance(error.validator_value, list):
                ours.update(
                    {k: theirs[k] for k in error.validator_value if k not in ours and k in theirs}
                )
            elif isinstance(ours, dict) and (added := ours.keys() - theirs.keys()):
                del ours[added.pop()]
            elif holder is None:
                return whole
            else:
                holder[key] = theirs
    return whole
