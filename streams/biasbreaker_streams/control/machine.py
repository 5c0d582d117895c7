"""The breaker of one output, as a table. `Position.fire` is the only way to move it.

It trips at `tau_enter` and releases only below `tau_exit`, so a signal that wobbles between them trips once.
No row releases a frozen output without a measured repair, a person, or a fallback in its place.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from math import isnan

from biasbreaker_topics.base import State
from biasbreaker_topics.policy import Policy


class Command(StrEnum):
    """All but PROMOTE are `freeze` on the wire."""

    PROMOTE = "promote"
    REROUTE = "reroute"
    HALT = "halt"
    ESCALATE = "escalate"


class Trigger(StrEnum):
    CALM = "no drift"
    DRIFT = "slow reaches tau_warn"
    BREACH = "fast reaches tau_enter"
    REPAIR = "a repair is handed in"
    COOLING = "passed, cool-down not over"
    CLEARED = "measured under tau_exit"
    FAILED = "still breached"
    EXHAUSTED = "no attempts left"
    RELEASED = "a person approves or replaces"
    REFUSED = "a person rejects"
    FALLBACK = "the fallback answers"
    ENDED = "the run ends"
    UNCHECKED = "its probe fails"
    HELD_BACK = "it follows an unreleased output"
    BEHIND_REVIEW = "it follows an escalated output"


TRANSITIONS: dict[tuple[State, Trigger], tuple[State, Command]] = {
    (State.NORMAL, Trigger.CALM): (State.NORMAL, Command.PROMOTE),
    (State.NORMAL, Trigger.DRIFT): (State.WARNING, Command.PROMOTE),
    (State.NORMAL, Trigger.BREACH): (State.INTERVENTION, Command.REROUTE),
    (State.NORMAL, Trigger.EXHAUSTED): (State.ESCALATED, Command.ESCALATE),
    (State.NORMAL, Trigger.UNCHECKED): (State.INTERVENTION, Command.HALT),
    (State.NORMAL, Trigger.HELD_BACK): (State.INTERVENTION, Command.HALT),
    (State.NORMAL, Trigger.BEHIND_REVIEW): (State.ESCALATED, Command.HALT),
    (State.NORMAL, Trigger.ENDED): (State.ESCALATED, Command.ESCALATE),
    (State.WARNING, Trigger.CALM): (State.NORMAL, Command.PROMOTE),
    (State.WARNING, Trigger.DRIFT): (State.WARNING, Command.PROMOTE),
    (State.WARNING, Trigger.BREACH): (State.INTERVENTION, Command.REROUTE),
    (State.WARNING, Trigger.EXHAUSTED): (State.ESCALATED, Command.ESCALATE),
    (State.WARNING, Trigger.UNCHECKED): (State.INTERVENTION, Command.HALT),
    (State.WARNING, Trigger.HELD_BACK): (State.INTERVENTION, Command.HALT),
    (State.WARNING, Trigger.BEHIND_REVIEW): (State.ESCALATED, Command.HALT),
    (State.WARNING, Trigger.ENDED): (State.ESCALATED, Command.ESCALATE),
    (State.INTERVENTION, Trigger.REPAIR): (State.RECOVERY, Command.HALT),
    (State.INTERVENTION, Trigger.FALLBACK): (State.NORMAL, Command.PROMOTE),
    (State.INTERVENTION, Trigger.ENDED): (State.ESCALATED, Command.ESCALATE),
    (State.RECOVERY, Trigger.COOLING): (State.RECOVERY, Command.HALT),
    (State.RECOVERY, Trigger.CLEARED): (State.NORMAL, Command.PROMOTE),
    (State.RECOVERY, Trigger.FAILED): (State.INTERVENTION, Command.REROUTE),
    (State.RECOVERY, Trigger.EXHAUSTED): (State.ESCALATED, Command.ESCALATE),
    (State.RECOVERY, Trigger.ENDED): (State.ESCALATED, Command.ESCALATE),
    (State.ESCALATED, Trigger.RELEASED): (State.NORMAL, Command.PROMOTE),
    (State.ESCALATED, Trigger.FALLBACK): (State.NORMAL, Command.PROMOTE),
    (State.ESCALATED, Trigger.REFUSED): (State.ESCALATED, Command.HALT),
}


@dataclass(frozen=True)
class Position:
    """Where a breaker stands, and what it last commanded."""

    state: State = State.NORMAL
    action: Command = Command.PROMOTE
    attempts: int = 0
    passes: int = 0

    @lru_cache(maxsize=1024)  # noqa: B019 (there are few positions, and every output takes one)
    def fire(self, trigger: Trigger) -> "Position":
        if (self.state, trigger) not in TRANSITIONS:
            raise ValueError(f"{trigger.value!r} cannot happen in the state {self.state.value}")
        state, action = TRANSITIONS[self.state, trigger]
        if action is Command.PROMOTE:
            return Position(state, action)
        if trigger is Trigger.REPAIR:
            return Position(state, action, self.attempts + 1)
        if trigger is Trigger.COOLING:
            return Position(state, action, self.attempts, self.passes + 1)
        return Position(state, action, self.attempts)


@dataclass(frozen=True)
class CircuitBreaker:
    """The thresholds that turn readings into triggers."""

    tau_enter: float = 0.12
    tau_exit: float = 0.08
    tau_warn: float = 0.05
    max_retries: int = 3
    cooldown: int = 1

    def __post_init__(self) -> None:
        if not 0 < self.tau_exit < self.tau_enter:
            raise ValueError("tau_exit must be above 0 and below tau_enter")

    @classmethod
    def of(cls, policy: Policy) -> "CircuitBreaker":
        return cls(policy.tau_enter, policy.tau_exit, policy.tau_warn, policy.max_retries, policy.cooldown)

    def watch(self, position: Position, breached: bool, drifting: bool) -> Position:
        """Judge a new output: `breached` if it must be frozen, and `drifting` if it deserves a warning."""
        if breached:
            return position.fire(Trigger.BREACH if self.max_retries else Trigger.EXHAUSTED)
        return position.fire(Trigger.DRIFT if drifting else Trigger.CALM)

    def remeasure(self, position: Position, fast: float, cleared: bool) -> Position:
        """Judge one fresh measurement of a repair: its fast average, and whether its test `cleared` it."""
        if cleared and fast < self.tau_exit:
            return position.fire(Trigger.CLEARED if position.passes + 1 >= self.cooldown else Trigger.COOLING)
        return position.fire(Trigger.EXHAUSTED if position.attempts >= self.max_retries else Trigger.FAILED)


class ControlMachine:
    """One breaker that keeps its own position.

    >>> step = ControlMachine(CircuitBreaker(tau_enter=0.3, tau_exit=0.15)).step(fast=0.5, slow=0.1)
    >>> step.action.name, step.state.name
    ('REROUTE', 'INTERVENTION')
    """

    def __init__(self, breaker: CircuitBreaker | None = None) -> None:
        self.breaker = breaker or CircuitBreaker()
        self.position = Position()

    def step(self, fast: float, slow: float, upper: float | None = None) -> Position:
        """Take a reading. In Recovery it must be a fresh measurement, and `upper` its confidence bound."""
        if isnan(fast) or isnan(slow):
            raise ValueError("fast and slow must be numbers")
        breaker = self.breaker
        now = self.position
        if now.state in (State.INTERVENTION, State.ESCALATED):
            return Position(now.state, Command.HALT, now.attempts)
        if now.state is State.RECOVERY:
            self.position = breaker.remeasure(now, fast, upper is None or upper < breaker.tau_exit)
        else:
            self.position = breaker.watch(now, fast >= breaker.tau_enter, slow >= breaker.tau_warn)
        return self.position

    def hand_in_repair(self) -> Position:
        self.position = self.position.fire(Trigger.REPAIR)
        return self.position

    def review(self, *, release: bool) -> Position:
        self.position = self.position.fire(Trigger.RELEASED if release else Trigger.REFUSED)
        return self.position
