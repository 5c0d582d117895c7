import json
import re

import orjson
import pytest
from jsonschema import Draft7Validator

from biasbreaker_topics import limits
from biasbreaker_topics.codec import BadInput, decode_event
from infra.schemas import CHANNELS, FOLDER, documents
from tests.manual import section

GUIDE = section("reference.md", "Messages")
OUTPUT = {"type": "output", "run_id": "r", "event_id": "e", "node": "n"}


def test_the_published_schemas_are_current():
    published = {path: path.read_text() for path in (FOLDER / "asyncapi.yaml", *FOLDER.glob("schemas/*"))}
    assert published == documents(), "run `python -m infra.schemas`"


def test_the_guide_names_every_field_of_every_event_and_decision():
    models = [*CHANNELS["outputs"].values(), *CHANNELS["control"].values()]
    assert [name for model in models for name in model.model_fields if f"`{name}`" not in GUIDE] == []


def test_the_guide_states_the_limits_that_are_enforced():
    stated = re.findall(r"^\| `([A-Z_]+)` \| ([\d,]+) \|", GUIDE, re.MULTILINE)
    assert dict(stated) == {name: f"{limit:,}" for name, limit in vars(limits).items() if name.isupper()}


@pytest.mark.parametrize(
    ("name", "message", "is_valid"),
    [
        ("start", {"type": "start", "run_id": "r", "graph": "g", "edges": [["a", "b"]], "new": 1}, True),
        ("start", {"type": "start", "run_id": "r", "graph": "g", "edges": [["a", 1]]}, False),
        ("start", {"run_id": "r", "graph": "g"}, False),
        ("end", {"v": 2, "type": "end", "run_id": "r"}, False),
        ("output", {**OUTPUT, "standard": {"fields": {"hire": {"label": "no"}}}}, True),
        ("output", {**OUTPUT, "standard": {"label": "no", "score": 1}}, False),
        ("output", {**OUTPUT, "standard": {}}, False),
        ("output", {**OUTPUT, "standard": {"probs": {"yes": 2, "no": -1}}}, False),
    ],
)
def test_a_schema_and_the_decoder_agree(name, message, is_valid):
    schema = json.loads((FOLDER / "schemas" / f"{name}.json").read_text())
    Draft7Validator.check_schema(schema)
    assert Draft7Validator(schema).is_valid(message) == is_valid
    try:
        decoded = decode_event(orjson.dumps(message))
    except BadInput:
        decoded = None
    assert (decoded is not None) == is_valid
