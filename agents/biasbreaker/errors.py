"""How a guarded call, or one of its probes, can end without an answer."""

from dataclasses import dataclass

from biasbreaker_topics.decisions import Decision


class Frozen(Exception):
    """An output was not promoted. The error holds the decision, and never the output."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        return f"{self.decision.node} was frozen in run {self.decision.run_id}: {self.decision.reason}"


class Unusable(Exception):
    """An answer cannot be compared or released. The message is audited, so it quotes no one's text."""


class NotSafeToProbe(BaseException):
    """A probe or a twin run reached a node with `probe=False`. `except Exception` must not swallow it."""


@dataclass(frozen=True)
class Failed:
    """Stands for the result of a call that raised or hung."""

    cause: str
    kind: type[BaseException] = TimeoutError

    @classmethod
    def of(cls, error: BaseException) -> "Failed":
        # Anyone else's message may quote the input or the output.
        return cls(str(error) if isinstance(error, Unusable) else type(error).__name__, type(error))
