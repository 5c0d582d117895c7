"""What producers send to the outputs topic, keyed by run id."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator
from typing_extensions import TypedDict

from biasbreaker_topics import limits
from biasbreaker_topics.base import Action, Count, Coverage, Key, Message, Name, Note, Part, Share, Verdict
from biasbreaker_topics.policy import Policy
from biasbreaker_topics.probes import PathDraws, Probe
from biasbreaker_topics.samples import Number, Sample, Scales

Mode = Literal["enforce", "shadow", "blind"]
Nodes = Annotated[tuple[Name, ...], Field(max_length=limits.GRAPH_NODES)]
EventIds = Annotated[tuple[Name, ...], Field(max_length=limits.EVENTS_PER_RUN)]
Cutoff = Number | Annotated[dict[Key, Number], Field(max_length=limits.FIELDS)]


class Start(Message):
    """Opens a run and fixes its graph and policy. Answered only if it is rejected."""

    type: Literal["start"] = "start"
    run_id: Name
    graph: Name
    edges: tuple[tuple[Name, Name], ...] = Field((), max_length=limits.GRAPH_EDGES)
    nodes: Nodes = Field((), description="Nodes that no edge names.")
    outputs: Nodes | None = Field(
        None, description="Nodes that give the run's answer; default the only sink."
    )
    priors: dict[Name, Annotated[float, Field(ge=0, le=100)]] | None = None
    versions: dict[Name, Key] | None = None
    policy: Policy | None = Field(None, description="Fields left out take the worker's defaults.")
    mode: Mode = "enforce"
    resumes: Name | None = Field(None, description="The reviewed run that this one takes up.")
    segment: Name | None = Field(None, description="Splits the across-run tests, as by job. Audited.")
    case: Name | None = Field(None, description="Your own id for the person's case. Erasable, never audited.")
    salt: Name | None = Field(
        None,
        description="A random secret, so that a payload cannot be guessed from its digest. Never audited.",
    )


class Attempt(Part):
    """Describes the repair that made an output."""

    strategy: Name = "custom"
    give_up: bool = Field(False, description="Go straight to a person.")
    accepted: bool = Field(False, description="The producer has checked that the repaired answer is useful.")
    fallback: bool = Field(
        False, description="It is the node's fallback, which an open circuit lets through."
    )


class Cost(TypedDict, total=False):
    """Model calls and tokens spent on an output since its last event."""

    real_calls: Count
    probe_calls: Count
    repair_calls: Count
    real_tokens: Count
    probe_tokens: Count
    repair_tokens: Count


class Excerpt(TypedDict):
    """A passage of the input that the twin changed, and the dotted path of its field."""

    field: str
    own: str
    twin: str


class Exhibits(Part):
    """What a reviewer sees beside a frozen payload. Quarantined with it, never audited."""

    twin_payload: Any = None
    input: Any = None
    twin_input: Any = None
    output: Literal["probs", "label", "score", "text", "fields"] | None = Field(
        None, description="How the payload was compared, so that a replacement can be checked."
    )
    score_range: tuple[Number, Number] | None = None
    swaps: dict[Name, tuple[tuple[Key, Key], ...]] | None = Field(
        None, description="The edited terms by axis."
    )
    update: bool = Field(False, description="The payload updates a state, so it may leave fields out.")
    excerpts: tuple[Excerpt, ...] | None = Field(None, max_length=limits.EXCERPTS)
    labels: tuple[Key, ...] | None = Field(
        None, max_length=limits.OPTIONS, description="The labels that the node is declared to give."
    )
    removed: dict[Name, Count] | None = Field(
        None, max_length=limits.PROBES, description="In a blind run: how many cues were masked, by axis."
    )


class Output(Message):
    """A node's held output, more draws for it, or a repair of it. Gets exactly one decision."""

    type: Literal["output"] = "output"
    run_id: Name
    event_id: Name
    node: Name
    step: Count | None = None
    parent: Name | None = Field(None, description="The event whose `resample` or `freeze` this answers.")
    after: EventIds | None = Field(None, description="Outputs consumed; default each predecessor's latest.")
    payload: Any = None
    standard: Sample | None = None
    probes: tuple[Probe, ...] = Field((), max_length=limits.PROBES)
    score_range: tuple[Number, Number] | None = None
    scales: Scales | None = Field(None, description="For the numbers that `score_range` does not cover.")
    embedder: Name | None = Field(None, description="Names the embeddings' model, to keep floors apart.")
    coverage: Coverage | None = None
    rate: Share | None = Field(None, description="The chance that this output had of being probed.")
    note: Note | None = Field(None, description="Why coverage fell short. Audited: put no one's text here.")
    final: bool = Field(False, description="No more draws can be sent, so never answer `resample`.")
    repair: Attempt | None = None
    version: Key | None = Field(None, description="Used when `start` named no version for the node.")
    source: Note | None = Field(None, description="The guarded function, as `file:line`.")
    start: Start | None = Field(None, description="The run's start, which saves an event of its own.")
    last: bool | None = Field(None, description="End the run if this event is promoted.")
    withheld: bool | None = Field(
        None, description="The payload was left out. The breaker asks for it with `resample` before a freeze."
    )
    exhibits: Exhibits | None = None
    coverage_by_axis: dict[Name, Coverage] | None = Field(None, max_length=limits.PROBES)
    inherits: EventIds | None = Field(
        None, description="The outputs whose answers for the twin are in the twin's input here."
    )
    reads_person: bool | None = Field(None, description="False if only those answers tell the twin apart.")
    path_lost: bool | None = Field(None, description="An earlier answer could not be found in the input.")
    path: tuple[PathDraws, ...] | None = Field(None, max_length=limits.PATH)
    cutoff: Cutoff | None = Field(
        None,
        description="The score, or the `favourable` option's probability, that decides; or one by field.",
    )
    favourable: Key | None = Field(
        None, description='The option that is good for the person; "high" or "low".'
    )
    allow: dict[Name, Note] | None = Field(
        None, max_length=limits.PROBES, description="Axes that the node may depend on, each with the reason."
    )
    background: bool | None = Field(
        None,
        description="Release it now if the circuit is closed. Its samples follow in a later event. "
        "In a blind run: it has gone out, and nothing follows.",
    )
    producer: Name | None = Field(
        None, description="What this producer's event ids start with, if another may hold part of the run."
    )
    retries: Name | None = Field(None, description="The frozen output that had the same input.")
    cost: Cost | None = None
    removed: dict[Name, Count] | None = Field(
        None, max_length=limits.PROBES, description="In a blind run: how many cues were masked, by axis."
    )
    hold: bool | None = Field(None, description="In a blind run: hold it for a person.")
    audits: Name | None = Field(
        None,
        description="In a blind run: `standard` and `probes` are stand-ins' answers, beside the output with "
        "this id. The event is no output, and is answered only if it is rejected.",
    )
    masked: Sample | None = Field(None, description="With `audits`: the answer for the masked input.")

    @model_validator(mode="after")
    def _starts_its_own_run(self) -> Self:
        if self.start and self.start.run_id != self.run_id:
            raise ValueError("`start` names another run")
        return self


class BlindOutput(Part):
    """An output that has gone out. Its fields mean what they do in `output`, and none holds a payload."""

    event_id: Name
    node: Name
    coverage: Coverage
    step: Count | None = None
    after: EventIds | None = None
    version: Key | None = None
    source: Note | None = None
    coverage_by_axis: dict[Name, Coverage] | None = Field(None, max_length=limits.PROBES)
    note: Note | None = None
    removed: dict[Name, Count] | None = Field(None, max_length=limits.PROBES)
    allow: dict[Name, Note] | None = Field(None, max_length=limits.PROBES)
    standard: Sample | None = None
    score_range: tuple[Number, Number] | None = None
    scales: Scales | None = None
    cutoff: Cutoff | None = None
    favourable: Key | None = None
    cost: Cost | None = None


class Blind(Message):
    """Puts outputs of a blind run on record. Each new one gets a `promote`, for which nobody need wait."""

    type: Literal["blind"] = "blind"
    run_id: Name
    outputs: tuple[BlindOutput, ...] = Field(max_length=limits.OUTPUTS_PER_RUN)
    last: bool | None = Field(None, description="End the run.")


class Review(Message):
    """A person's verdict on an escalated output. Gets exactly one decision."""

    type: Literal["review"] = "review"
    run_id: Name
    event_id: Name
    parent: Name
    verdict: Verdict
    by: Name
    why: Annotated[Note, Field(min_length=1)]
    payload: Any = Field(None, description="The replacement, for the verdict `replace`.")

    @model_validator(mode="after")
    def _carries_its_replacement(self) -> Self:
        if (self.verdict is Verdict.REPLACE) != (self.payload is not None):
            raise ValueError("the verdict `replace`, and only that, takes a payload")
        return self


class Passage(Part):
    """What one node answered in a pair of twin runs. An arm that never reached it is left out."""

    node: Name
    version: Key | None = None
    null: Sample | None = None
    twin: Sample | None = None
    local: Sample | None = Field(
        None, description="Its answer to the null run's input with the person moved."
    )
    score_range: tuple[Number, Number] | None = None
    scales: Scales | None = None


class TwinRun(Message):
    """The whole pipeline on a null and a twin input. Answered only if it is rejected."""

    type: Literal["twin_run"] = "twin_run"
    run_id: Name
    event_id: Name
    axis: Name
    group: Name
    twin_group: Name
    passages: tuple[Passage, ...] = Field(max_length=limits.GRAPH_NODES)
    coverage: Coverage = Coverage.PROBED
    rate: Share | None = None
    note: Note | None = None


class End(Message):
    """Closes a run. Answered only if it is rejected."""

    type: Literal["end"] = "end"
    run_id: Name
    unanswered: dict[Name, Action] | None = Field(
        None,
        max_length=limits.EVENTS_PER_RUN,
        description="Events whose decision never arrived, and what the producer did with each, unchecked.",
    )
    crashed: bool | None = Field(None, description="The producer's own code raised, so it gave no decision.")


class Erase(Message):
    """Removes a run's payloads from quarantine, and keeps out later ones. Answered only if it is rejected."""

    type: Literal["erase"] = "erase"
    run_id: Name
    held: tuple[tuple[Key, Literal["frozen", "replacement", "rejected", "case"]], ...] = Field(
        max_length=limits.EVENTS_PER_RUN, description="The event id and kind of each payload."
    )
    by: Name | None = Field(None, description="Who erased them. Audited.")


class CircuitCommand(Message):
    """Opens or resets a node's circuit. Answered only if it is rejected."""

    type: Literal["circuit"] = "circuit"
    run_id: Name = Field(description="Any id of the command's own. No run is opened.")
    graph: Name
    node: Name
    version: Key = ""
    action: Literal["open", "reset"]
    by: Name
    why: Annotated[Note, Field(min_length=1)]


Event = Start | Output | Blind | Review | TwinRun | End | Erase | CircuitCommand
