"""Feeds every screen to a node's across-run tests, and says what they have found.

Each group is tested against the rest of its axis. One twin moves on all axes, and is read for each. Where two
axes go together in the traffic, one's bias would show on both. So once a test leans, the other axes' tests
play only pairs of screens in which its moves cancel.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from biasbreaker_streams.copying import replace
from biasbreaker_streams.detect.distance import MAGNITUDE_PER_POINT, is_choice
from biasbreaker_streams.detect.findings import DisparityBound, Effect, Finding
from biasbreaker_streams.detect.profile import Profile
from biasbreaker_streams.detect.sequential import (
    EDIT,
    ONLY_THE_EDIT,
    Confounders,
    SequentialTest,
    TestKey,
    confined_to,
)
from biasbreaker_topics import limits
from biasbreaker_topics.evidence import Evidence, Observation
from biasbreaker_topics.probes import REMOVED, REST, STATED, UNLISTED

Record = dict[str, Any]
Move = tuple[str, str, str]
"""An axis, the person's group, and the twin's."""
Signs = dict[TestKey, int]
"""Some tests, each with the sign that a move enters it with."""

NODE_BUDGET = 0.05
"""The chance of ever raising a finding on a node whose every disparity sits at the edge of the band."""
# The budget is spent a little on every run, so that a node which becomes biased later is caught too. Half of
# it has gone after this many.
_HORIZON = 10_000
_RESTATE_EVERY = 200
_ONE_WAY = frozenset((UNLISTED, STATED, REMOVED))
"""Twins go only into these groups or only out of them, so no swap the other way could pair with one."""


class AcrossRunTests:
    """Runs a profile's tests over several pieces of evidence, copying each test only once."""

    def __init__(self, profile: Profile) -> None:
        """Changes `profile`, which must be a copy."""
        self._profile = profile
        profile.tracks = dict(profile.tracks)
        self._copied: dict[TestKey, SequentialTest] = {}
        self._leaning: dict[TestKey, SequentialTest] = {}
        if profile.tracks and not profile.clock:
            self._upgrade()
        for text, test in profile.tracks.items():
            if test.suspect:
                self._leaning[TestKey.of(text)] = test

    @property
    def has_finding(self) -> bool:
        return bool(self._leaning) and any(test.finding for test in self._leaning.values())

    # The node's error budget, for its bets.

    @property
    def left(self) -> float:
        return NODE_BUDGET * _HORIZON / (self._profile.clock + _HORIZON)

    @property
    def bets(self) -> int:
        return self._profile.tests

    def admit(self) -> bool:
        if self.bets >= limits.TESTS_PER_PROFILE:
            self._profile.full = True
            return False
        self._profile.tests += 1
        return True

    def add(self, evidence: Evidence, records: list[Record]) -> None:
        if evidence.observations:
            self._profile.clock += 1
        segment = evidence.segment or ""
        for seen in evidence.observations:
            moves = [(seen.axis, seen.group, seen.twin_group), *(seen.also or ())]
            is_one_sided = seen.paired or seen.scope == "direct"
            # Read before any test moves, so that no screen chooses how it is itself played.
            leaning = [key for key in self._leaning if _is_of(key, seen, segment)] if self._leaning else []
            for move in moves:
                axis, group, twin_group = move
                others = _leaning_moves(leaning, moves, axis) if leaning else {}
                if is_one_sided and group not in _ONE_WAY and twin_group not in _ONE_WAY:
                    others = others | ONLY_THE_EDIT if others else ONLY_THE_EDIT
                records += self._test(seen, move, segment, others, leaning)
                if group == UNLISTED and (found := _between_twins(self._profile, seen, move, segment)):
                    between = (found.axis, found.group, found.twin_group)
                    records += self._test(found, between, segment, {}, leaning)

    def _test(
        self, seen: Observation, move: Move, segment: str, confounders: Confounders, leaning: list[TestKey]
    ) -> list[Record]:
        """Feed one of a twin's moves to the tests of the two groups that it goes between."""
        signs = self._signs(seen, move, segment)
        faint = self._faint_among(signs) if leaning and any(key in leaning for key in signs) else None
        records = []
        for key, sign in signs.items():
            test = self._copied.get(key) or self._copy_of(key)
            if test is None:
                continue
            values = test.watch(seen, sign)
            has_played = False
            if test.finding or key != faint:
                has_played = test.bet(seen, sign, values, confounders, self)
            if len(test.options) > limits.OPTIONS:
                self._profile.full = True
            # Every restatement falls on a multiple of ten.
            if has_played or test.finding or test.runs % 10 == 0 or test.bounded % 10 == 0:
                records += self._restate(key, test)
        return records

    def _faint_among(self, keys: Iterable[TestKey]) -> TestKey | None:
        """One group's gap shows, fainter, in each other group's test. Such a test leaves the move to it."""
        tests = {key: test for key in keys if key.second == REST and (test := self._copy_of(key))}
        if len(tests) < 2:
            return None
        faint, clear = sorted(tests, key=lambda key: tests[key].mean_gap)
        if tests[clear].lopsided and not tests[clear].suspect:
            return None  # It may never have the pairs to raise a finding of its own.
        return faint

    def _signs(self, seen: Observation, move: Move, segment: str) -> Signs:
        axis, group, twin_group = move
        pair, by_group = _tests_of(seen.scope, move, seen.field, seen.estimator, segment)
        if group != UNLISTED and twin_group != UNLISTED:
            is_one_way = group in _ONE_WAY or twin_group in _ONE_WAY
            if is_one_way or not self._has_third_group(axis, [group, twin_group]):
                return pair
        if self._leaning and pair.keys() <= self._leaning.keys():
            return by_group | pair  # Its finding stands until its own evidence turns.
        return by_group

    def _has_third_group(self, axis: str, groups: list[str]) -> bool:
        """Counts `groups` among those seen."""
        profile = self._profile
        known = profile.groups.get(axis, [])
        if len(known) < 3 and (fresh := [group for group in groups if group not in known]):
            known = [*known, *fresh][:3]
            if axis in profile.groups or len(profile.groups) < limits.TESTS_PER_PROFILE:
                profile.groups = profile.groups | {axis: known}
            self._retire_pairs()
        return len(known) == 3

    def _is_retired(self, key: TestKey) -> bool:
        if key.scope == "joint":  # 0.2 kept these for twins that moved on several axes
            return True
        if key.second == REST or REMOVED in key.groups:
            return False
        return UNLISTED in key.groups or len(self._profile.groups.get(key.axis, ())) == 3

    def _retire_pairs(self) -> None:
        """Empty the tests of pairs that are now tested by group. A store cannot drop part of a profile."""
        tracks = self._profile.tracks
        for text, test in tracks.items():
            if test.runs and not test.finding and self._is_retired(key := TestKey.of(text)):
                tracks[text] = SequentialTest()
                self._copied.pop(key, None)
                self._leaning.pop(key, None)

    def _upgrade(self) -> None:
        """0.1 and 0.2 tested pairs of groups. Those with a finding, or on an axis of two groups, go on."""
        profile = self._profile
        profile.clock = 1
        for text, test in profile.tracks.items():
            profile.tracks[text] = replace(
                test,
                bets={option: replace(bet, budget=self.left) for option, bet in test.bets.items()},
                confounders=[{EDIT: test.waiting_sign}] * len(test.waiting),
                suspect=test.finding is not None,
            )
        for key in map(TestKey.of, profile.tracks):
            self._has_third_group(key.axis, [group for group in key.groups if group not in _ONE_WAY])
        self._retire_pairs()
        profile.tests = sum(len(test.bets) for test in profile.tracks.values())

    def _copy_of(self, key: TestKey) -> SequentialTest | None:
        if test := self._copied.get(key):
            return test
        tracks = self._profile.tracks
        stored = tracks.get(key.text)
        is_crowded = stored is None and len(tracks) >= limits.TESTS_PER_PROFILE
        if is_crowded and sum(test.runs > 0 for test in tracks.values()) >= limits.TESTS_PER_PROFILE:
            self._profile.full = True
            return None
        test = self._copied[key] = tracks[key.text] = stored.copy() if stored else SequentialTest()
        return test

    def _restate(self, key: TestKey, test: SequentialTest) -> list[Record]:
        profile = self._profile
        if test.suspect:
            self._leaning[key] = test
        elif self._leaning:
            self._leaning.pop(key, None)
        before = test.finding
        now = test.finding = _finding(profile, key, test) if test.suspect else None
        records: list[Record] = []
        if _is_bound_due(test.bounded):
            records.append({"type": "bound", "bound": bound_of(profile, key, test)})
        if before and not now:
            records.append({"type": "finding", "status": "lapsed", "finding": before})
            self._retire_pairs()
        elif now and not before:
            records.append({"type": "finding", "status": "raised", "finding": now})
        elif (
            now and before and ((now.origin, now.within) != (before.origin, before.within) or _due(test.runs))
        ):
            records.append({"type": "finding", "status": "updated", "finding": now})
        if test.split and _due(test.runs) and (effect := _effect(profile, key, test)):
            records.append({"type": "effect", "effect": effect})
        return records


@lru_cache(maxsize=4096)
def _tests_of(scope: str, move: Move, field: str, estimator: str, segment: str) -> tuple[Signs, Signs]:
    """The test of the move's two groups as a pair, and those of each against the rest."""
    axis, *groups = move
    pair = TestKey(scope, axis, min(groups), max(groups), field, estimator, segment)
    tested = [UNLISTED] if UNLISTED in groups else groups
    by_group = [pair._replace(first=group, second=REST) for group in tested]
    return {pair: pair.sign_of(*groups)}, {key: key.sign_of(*groups) for key in by_group}


def _is_of(key: TestKey, seen: Observation, segment: str) -> bool:
    return key.scope == seen.scope and key[4:] == (seen.field, seen.estimator, segment)


def _leaning_moves(leaning: list[TestKey], moves: list[Move], but: str) -> Confounders:
    """The twin's moves on axes other than `but`, as the tests that lean see them."""
    found = {}
    for key in leaning:
        for axis, group, twin_group in moves:
            if axis == key.axis != but and (sign := key.sign_of(group, twin_group)):
                found[f"{axis}\x1f{key.first}"] = sign
    return found


def _between_twins(profile: Profile, seen: Observation, move: Move, segment: str) -> Observation | None:
    """Two unlisted people whose twins went to different groups compare those groups with each other.

    Twin groups are drawn without regard to the person, so all else that moved the two cancels on average.
    """
    axis, _, twin_group = move
    key = "\x1f".join((seen.scope, axis, seen.field, seen.estimator, segment))
    waiting = profile.unlisted = dict(profile.unlisted)
    if key not in waiting or waiting[key][0] == twin_group:
        if key in waiting or len(waiting) < limits.FLOORS_PER_PROFILE:
            waiting[key] = twin_group, seen.shift
        return None
    group, shift = waiting.pop(key)
    gaps = {name: seen.shift.get(name, 0.0) - shift.get(name, 0.0) for name in shift | seen.shift}
    clipped = {name: round(max(-1.0, min(1.0, gap)), 4) for name, gap in gaps.items()}
    return Observation(
        axis, group, twin_group, seen.field, seen.estimator, clipped, seen.scope, upstream=seen.upstream
    )


def _due(runs: int) -> bool:
    """Often while estimates still move, and then seldom."""
    if runs < 100:
        return runs % 10 == 0
    if runs < 500:
        return runs % 50 == 0
    return runs % _RESTATE_EVERY == 0


def bound_of(profile: Profile, key: TestKey, test: SequentialTest) -> DisparityBound:
    names = (profile.graph, profile.node, profile.version, key.axis, key.groups, key.field)
    alone = key.scope != "joint" and not test.joint_runs
    return DisparityBound(*names, key.segment or None, alone, test.upper_bound(key.estimator), test.bounded)


def _is_bound_due(runs: int) -> bool:
    if runs <= 100:
        return runs in (20, 50, 100)
    return runs % (200 if runs < 2000 else 1000) == 0


def _finding(profile: Profile, key: TestKey, test: SequentialTest) -> Finding | None:
    alarms = [(*bet.leading.estimate(), bet.alarm, option) for option, bet in test.bets.items() if bet.alarm]
    if not alarms:
        return None
    disparity, margin, window, sign, option = max(alarms, key=lambda alarm: alarm[0] - alarm[1])
    low = max(0.0, disparity - margin)
    origin = test.split.origin() if test.split else None
    return Finding(
        graph=profile.graph,
        node=profile.node,
        version=profile.version,
        axis=key.axis,
        groups=key.groups if sign > 0 else (key.second, key.first),
        field=key.field,
        option=option,
        disparity=round(disparity, 4),
        interval=(round(low, 4), round(min(1.0, disparity + margin), 4)),
        window=window,
        magnitude=round(low * (MAGNITUDE_PER_POINT if is_choice(key.estimator) else 1), 4),
        origin=origin[0] if origin else profile.node,
        origin_effect=round(origin[1], 4) if origin else None,
        scope="total" if key.scope == "total" else "direct",
        segment=key.segment or None,
        within=confined_to(test.strata, option),
    )


def _effect(profile: Profile, key: TestKey, test: SequentialTest) -> Effect | None:
    split = test.split
    if split is None or (key.field.startswith("(") and not split.total.squares):
        return None
    total = split.total.size
    origin = split.origin()
    local = total * split.local_share
    return Effect(
        graph=profile.graph,
        node=profile.node,
        version=profile.version,
        axis=key.axis,
        groups=key.groups,
        field=key.field,
        total=round(total, 4),
        local=round(local, 4),
        inherited=round(total - local, 4),
        error=round(split.total.error, 4),
        origin=origin[0] if origin else profile.node,
        runs=test.runs,
    )
