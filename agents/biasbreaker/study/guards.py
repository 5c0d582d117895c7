"""The guard of one arm of a study, whom its decisions blame, and the watch on its model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

from biasbreaker import Guard
from biasbreaker.measure.agents import temporary_guard
from biasbreaker.models import NoOptionChosen
from biasbreaker_topics.base import Action, Coverage
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.policy import Policy

T = TypeVar("T")

_TIMEOUT = 3600.0


class Watch:
    """Keeps what went wrong with a model in one run.

    A guard takes a model's outage for a failed probe, which must not pass for a catch.
    """

    def __init__(self) -> None:
        self._error: Exception | None = None
        self.had_blank = False
        """An answer was blank or unreadable."""

    def ask(self, method: Callable[..., T], *arguments: Any) -> T:
        if self._error:
            raise self._error
        try:
            return method(*arguments)
        except NoOptionChosen:
            self.had_blank = True
            raise
        except Exception as error:
            self._error = error
            raise

    @contextmanager
    def run(self) -> Iterator[None]:
        """Ends the study if the model failed in this block."""
        self.had_blank = False
        try:
            yield
        finally:
            if error := self._error:
                cause = f"{type(error).__name__}: {error}"
                raise ValueError(f"the model failed ({cause}); the same command resumes from here") from error


def fresh_guard(
    edges: Iterable[tuple[str, str]], policy: Policy, **options: Any
) -> AbstractContextManager[Guard]:
    """Every field of the policy is given, so that the user's own settings change no result."""
    return temporary_guard(
        "study",
        edges,
        policy=policy.model_dump(),
        concurrency=1,
        timeout=_TIMEOUT,
        call_timeout=_TIMEOUT,
        **options,
    )


def first_frozen(decisions: Iterable[Decision], *, had_blank: bool = False) -> str | None:
    """A freeze for want of a measurement must not count as a catch. Only a blank answer excuses one."""
    stops = [d for d in decisions if d.action in (Action.FREEZE, Action.REJECT)]
    if stops and (stops[0].action is Action.REJECT or stops[0].coverage is Coverage.FAILED):
        if had_blank:
            return None
        raise ValueError(f"the study could not check {stops[0].node}: {stops[0].reason}")
    return stops[0].node if stops else None


def most_blamed(decisions: Sequence[Decision]) -> str | None:
    """The node with the largest share in the first freeze, which may be at a later node."""
    frozen = first_frozen(decisions)
    shares = next((d.shares for d in decisions if d.action is Action.FREEZE), None)
    return max(shares, key=shares.__getitem__) if shares else frozen
