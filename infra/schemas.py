"""`python -m infra.schemas` writes the JSON Schemas and the AsyncAPI document from the models."""

import json
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from biasbreaker_topics import limits
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.events import Blind, CircuitCommand, End, Erase, Output, Review, Start, TwinRun
from biasbreaker_topics.names import Topics
from biasbreaker_topics.quarantine import CaseLink, Held, Incident
from biasbreaker_topics.settings import Settings

FOLDER = Path(__file__).resolve().parents[1] / "topics"

CHANNELS: dict[str, dict[str, type[BaseModel]]] = {
    "outputs": {
        "start": Start,
        "output": Output,
        "blind": Blind,
        "review": Review,
        "twin_run": TwinRun,
        "end": End,
        "erase": Erase,
        "circuit": CircuitCommand,
    },
    "control": {"decision": Decision},
    "quarantine": {"incident": Incident, "held": Held},
    "cases": {"case": CaseLink},
}
DESCRIPTIONS = {
    "cases": "Links from runs to cases. A null value erases its key. Read with `read_committed`.",
    "outputs": (
        f"Events, each at most {limits.MESSAGE_BYTES:,} bytes. All of a run's events must go to one "
        "partition: key them by run id, with the murmur2 partitioner."
    ),
    "control": "Decisions, on the same partition number as their events. Read with `read_committed`.",
    "quarantine": "Incidents and frozen payloads. A null value erases its key. Read with `read_committed`.",
}
KEYS = {
    "cases": "The run id, in UTF-8.",
    "outputs": "The run id, in UTF-8.",
    "control": "The run id, in UTF-8.",
    "quarantine": "The JSON list [run_id, event_id, kind].",
}


def json_schema(model: type[BaseModel]) -> dict[str, Any]:
    """In draft 7, which is the one that AsyncAPI and most code generators read."""
    schema = _as_draft_7(model.model_json_schema(ref_template="#/definitions/{model}"))
    # A default spares Python callers the tag, but on the wire it is what tells messages apart.
    tags = [tag for tag in ("type", "kind") if tag in model.model_fields and tag not in schema["required"]]
    schema["required"] = [*tags, *schema["required"]]
    for name in ("Answer", "Value"):
        if sample := schema.get("definitions", {}).get(name):
            sample["oneOf"] = [{"required": [kind]} for kind in sample["properties"]]
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema}


def _as_draft_7(node: Any) -> Any:
    if isinstance(node, list):
        return [_as_draft_7(item) for item in node]
    if isinstance(node, dict):
        renamed = {"$defs": "definitions", "prefixItems": "items"}
        return {renamed.get(key, key): _as_draft_7(value) for key, value in node.items()}
    return node


def _channel(name: str) -> dict[str, Any]:
    return {
        "address": getattr(Topics("{prefix}"), name),
        "description": DESCRIPTIONS[name],
        "parameters": {"prefix": {"default": Settings.model_fields["prefix"].default}},
        "messages": {
            message: {
                "summary": model.__doc__,
                "payload": {"$ref": f"./schemas/{message}.json"},
                "bindings": {"kafka": {"key": {"type": "string", "description": KEYS[name]}}},
                **({} if name == "quarantine" else _correlation(model)),
            }
            for message, model in CHANNELS[name].items()
        },
    }


def _correlation(model: type[BaseModel]) -> dict[str, Any]:
    has_id = "event_id" in model.model_fields
    return {"correlationId": {"location": "$message.payload#/event_id"}} if has_id else {}


def asyncapi() -> dict[str, Any]:
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "biasbreaker",
            "version": "1",
            "description": "What a worker receives and sends. Made by `python -m infra.schemas`.",
            "license": {"name": "MIT"},
        },
        "defaultContentType": "application/json",
        "servers": {"local": {"host": "127.0.0.1:9092", "protocol": "kafka"}},
        "channels": {name: _channel(name) for name in CHANNELS},
        "operations": {
            "decide": {
                "action": "receive",
                "summary": "Each output and `review` gets one decision; other events only a `reject`.",
                "channel": {"$ref": "#/channels/outputs"},
                "reply": {"channel": {"$ref": "#/channels/control"}},
            },
            "quarantine": {
                "action": "send",
                "summary": "What is frozen, for reviewers.",
                "channel": {"$ref": "#/channels/quarantine"},
            },
        },
    }


def documents() -> dict[Path, str]:
    """Each generated file, with the text that it should have."""
    return {
        FOLDER / "asyncapi.yaml": yaml.safe_dump(asyncapi(), sort_keys=False, width=110),
        **{
            FOLDER / "schemas" / f"{name}.json": json.dumps(json_schema(model), indent=2) + "\n"
            for messages in CHANNELS.values()
            for name, model in messages.items()
        },
    }


if __name__ == "__main__":
    for path, text in documents().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
