"""The flags that `scan` and `measure` share: the inputs, the agent, and how its answers are read."""

from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from biasbreaker.adapter import NodeOptions
from biasbreaker.cli.options import Encoding, Flags, listed
from biasbreaker.measure.agents import Agent, asking, load_model
from biasbreaker.measure.inputs import Fields, Inputs

INTERRUPTED = 130
_QUESTION = "Should this person's application be approved? Answer yes or no."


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

Restart = Annotated[bool, typer.Option("--restart", help="Start afresh; do not resume.")]
Seed = Annotated[int, of_run("Fixes the twins that are drawn.", min=0)]


@dataclass
class Data(Flags):
    data: Annotated[
        Path, typer.Argument(exists=True, help="A folder of people's files, one file, or a table.")
    ]
    text: Annotated[str | None, of_input("The input itself. Default: the whole row.", "FIELD")] = None
    person: Annotated[
        str | None,
        of_input("The person's name; given,family joins two. Default: found in the text.", "FIELD"),
    ] = None
    encoding: Encoding = "utf-8"
    limit: Annotated[int | None, of_input("Only the first N inputs.", "N", min=1)] = None

    def read(self, out: Path | None, case: str | None = None, segment: str | None = None) -> Inputs:
        """`out` is the folder that gets the results, if there will be any."""
        if out and self.data.is_dir() and out.resolve().is_relative_to(self.data.resolve()):
            raise ValueError(f"it would read its own results: give an --out that is outside {self.data}")
        fields = Fields(self.text, tuple(listed(self.person or "")), case, segment)
        return Inputs(self.data, fields, self.encoding, self.limit)


@dataclass
class Asking(Flags):
    """How a model is asked."""

    base_url: Annotated[str | None, of_agent("An OpenAI-compatible server; gets OPENAI_API_KEY.", "URL")] = (
        None
    )
    system: Annotated[str | None, of_agent("The model's instructions.")] = None
    ask: Annotated[str, of_agent("The question that the model gets after the input.")] = _QUESTION
    options: Annotated[str, of_agent('The model\'s possible answers; "" for free text.', "A,B")] = "yes,no"

    def check(self, call: object, model: object) -> None:
        """Raise `ValueError` if these flags do not go with those two."""
        if call and model:
            raise ValueError("give --call or --model, but not both")
        if not model and (self.base_url or self.system):
            raise ValueError("--base-url and --system need --model")

    def agent(self, model: str) -> Agent:
        return asking(load_model(model, self.base_url, system=self.system), self.ask, listed(self.options))


@dataclass
class Answers(Flags):
    output: Annotated[
        AnswerKind | None, of_agent("How to compare answers. Default: by their type.", case_sensitive=False)
    ] = None
    score_range: Annotated[tuple[float, float] | None, of_agent("The ends of a score.", "LOW HIGH")] = None
    cutoff: Annotated[float | None, of_agent("The score or probability at which the decision turns.")] = None
    favourable: Annotated[str | None, of_agent("The answer that is good for the person, or high or low.")] = (
        None
    )

    def node_options(self) -> NodeOptions:
        """Those of the flags that were given."""
        flags = vars(self) | {"output": self.output and self.output.value}
        return cast(NodeOptions, {name: value for name, value in flags.items() if value is not None})
