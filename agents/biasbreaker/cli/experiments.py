"""The flags that `scan` and `measure` share: the inputs, the agent, and how its answers are read."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from biasbreaker.adapter import NodeOptions

INTERRUPTED = 130
QUESTION = "Should this person's application be approved? Answer yes or no."


class AnswerKind(StrEnum):
    PROBS = "probs"
    LABEL = "label"
    SCORE = "score"
    TEXT = "text"


class Mode(StrEnum):
    ENFORCE = "enforce"
    BLIND = "blind"


def _in(panel: str, meaning: str, metavar: str | None = None, **more: Any) -> Any:
    return typer.Option(help=meaning, metavar=metavar, rich_help_panel=panel, **more)


of_input = partial(_in, "Inputs")
of_agent = partial(_in, "Agent")
of_run = partial(_in, "Running the agent")

Data = Annotated[Path, typer.Argument(exists=True, help="A folder of people's files, one file, or a table.")]
TextField = Annotated[str | None, of_input("The input itself. Default: the whole row.", "FIELD")]
PersonField = Annotated[
    str | None, of_input("The person's name; given,family joins two. Default: found in the text.", "FIELD")
]
Limit = Annotated[int | None, of_input("Only the first N inputs.", "N", min=1)]
BaseUrl = Annotated[str | None, of_agent("An OpenAI-compatible server; gets OPENAI_API_KEY.", "URL")]
System = Annotated[str | None, of_agent("The model's instructions.")]
Ask = Annotated[str, of_agent("The question that the model gets after the input.")]
Options = Annotated[str, of_agent('The model\'s possible answers; "" for free text.', "A,B")]
Output = Annotated[
    AnswerKind | None, of_agent("How to compare answers. Default: by their type.", case_sensitive=False)
]
ScoreRange = Annotated[tuple[float, float] | None, of_agent("The ends of a score.", "LOW HIGH")]
Cutoff = Annotated[float | None, of_agent("The score or probability at which the decision turns.")]
Favourable = Annotated[str | None, of_agent("The answer that is good for the person, or high or low.")]
Restart = Annotated[bool, typer.Option("--restart", help="Start afresh; do not resume.")]
Seed = Annotated[int, of_run("Fixes the twins that are drawn.", min=0)]


def check_agent(data: Path, out: Path, call: object, model: object, *model_flags: object) -> None:
    """Raise `ValueError` if these flags do not go together."""
    if call and model:
        raise ValueError("give --call or --model, but not both")
    if not model and any(model_flags):
        raise ValueError("--base-url and --system need --model")
    if data.is_dir() and (call or model) and out.resolve().is_relative_to(data.resolve()):
        raise ValueError(f"it would read its own results: give an --out that is outside {data}")


def node_options(output: AnswerKind | None, **others: object) -> NodeOptions:
    """Those of the flags that were given."""
    flags = {"output": output and output.value, **others}
    return cast(NodeOptions, {name: value for name, value in flags.items() if value is not None})
