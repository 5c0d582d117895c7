"""What the breaker answers on the control topic, keyed by run id."""

from dataclasses import dataclass, field
from enum import StrEnum

from pydantic import Field

from biasbreaker_topics.base import Action, CircuitState, Coverage, Message, Next, Part, State


class Code(StrEnum):
    """Why a decision was made. Replay compares this, so the `reason` beside it can be reworded freely."""

    NO_DIFFERENCE = "no_difference"
    PARTLY_CHECKED = "partly_checked"
    BLIND = "blind"
    PARTLY_BLIND = "partly_blind"
    NOT_PROBED = "not_probed"
    NOT_APPLICABLE = "not_applicable"
    PROBE_FAILED = "probe_failed"
    RELEASED_UNCHECKED = "released_unchecked"
    TOLERATED = "tolerated"
    SCREEN_WANTED = "screen_wanted"
    CONFIRMING = "confirming"
    ATTRIBUTING = "attributing"
    PAYLOAD_WANTED = "payload_wanted"
    THRESHOLD = "threshold"
    CEILING = "ceiling"
    FLIP = "flip"
    HISTORY = "history"
    CIRCUIT_OPEN = "circuit_open"
    FINDING = "finding"
    """Frozen unconfirmed: the decision differs from the twin's in the direction of a standing finding."""
    DISFAVOURED = "disfavoured"
    """Promoted, but not clean: a standing finding is against the person's group, or may be."""
    FAVOURED = "favoured"
    """Promoted under `hold="harmed"`, although the twin fared worse."""
    HELD_BACK = "held_back"
    MEASURING_REPAIR = "measuring_repair"
    REPAIRED = "repaired"
    REPAIR_FAILED = "repair_failed"
    REPAIR_DISAGREES = "repair_disagrees"
    COOLING_DOWN = "cooling_down"
    FALLBACK = "fallback"
    REVIEWED = "reviewed"
    BAD_INPUT = "bad_input"
    BAD_PAYLOAD = "bad_payload"
    """The event would be taken without its payload, which is too large or too deeply nested."""
    UNKNOWN_RUN = "unknown_run"
    UNANSWERED = "unanswered"
    """The producer stood in for a decision that the breaker did not make."""


class PartWanted(Part):
    """Fresh draws of a twin that makes only the moves on `axes`."""

    axes: tuple[str, ...]
    local: bool = Field(False, description="Leave the real answers of earlier nodes in the input.")
    count: int


@dataclass(frozen=True)
class Advice:
    """How a node's next outputs are best probed, going by its earlier ones."""

    probe_rate: float = 1.0
    """The share to probe, for a producer that probes less as evidence of fairness grows."""
    suspects: tuple[str, ...] = ()
    """Axes that shared twins have not told apart, so that each is worth a twin of its own."""
    twin_groups: dict[str, dict[str, float]] = field(default_factory=dict)
    """By axis: weights for the groups that were seen to be treated differently."""


class Draws(Part):
    """Fresh draws that the breaker wants on each arm of one probe."""

    axis: str
    group: str
    twin_group: str
    count: int
    moves: tuple[tuple[str, str, str], ...] = Field(
        (), description="For a repair: the axis, group and twin group of each move that the twin is to make."
    )
    parts: tuple[PartWanted, ...] = ()
    path: bool = Field(False, description="Send `path`, to show what each earlier node added.")


class Decision(Message):
    """The one answer to an event. It never holds a payload."""

    run_id: str | None = Field(description="Null only on a `reject` of a message that names no run.")
    event_id: str | None
    node: str | None
    action: Action
    state: State
    fast: float
    slow: float
    coverage: Coverage
    reason: str
    output_id: str | None = Field(None, description="The first event of the output that this is about.")
    next: Next | None = Field(None, description="On a `freeze`: what can release it. Null when nothing can.")
    wanted: tuple[Draws, ...] = Field((), description="The draws that the next event should carry.")
    magnitude: float = Field(0.0, description="This output's own score, before its weight.")
    axes: tuple[str, ...] = Field((), description="The axes behind the score, worst first.")
    attempt: int = Field(0, description="Repairs handed in so far.")
    breadth: int = Field(1, description="How many nodes the bias is known to touch.")
    agrees: bool | None = Field(None, description="Whether a repair matches the twin-averaged answer.")
    rate: float | None = Field(None, description="The chance that the output had of being probed.")
    null_rate: float | None = Field(None, description="How often this node's screens should carry a null.")
    shadow: bool = False
    rules: int = Field(1, description="The version of the rules that made this decision.")
    code: Code | str | None = Field(None, union_mode="left_to_right", description="`reason`, for programs.")
    coverage_by_axis: dict[str, Coverage] = Field({}, description="`probed` means that the person moved.")
    shares: dict[str, float] | None = Field(
        None, description="On a breach: the nodes that contributed, in the path's order, and their shares."
    )
    harmed: bool | None = Field(None, description="With `favourable`: whether the twin fared better.")
    path_lost: bool = Field(False, description="An earlier node's answer was not found in this one's input.")
    circuit: CircuitState = CircuitState.CLOSED
    released: bool = Field(False, description="The output went out before it was checked.")
    advice: Advice | None = None

    def __hash__(self) -> int:
        """Some fields are dicts, which the default hash would refuse."""
        return hash((self.run_id, self.event_id))
