"""`learn`: evidence in, a new profile and audit records out. Pure."""

from collections import Counter
from typing import Any

from biasbreaker_streams.copying import replace
from biasbreaker_streams.detect.distance import MAGNITUDE_PER_POINT, is_choice
from biasbreaker_streams.detect.findings import DisparityBound, Effect, Finding
from biasbreaker_streams.detect.profile import Circuit, Floor, Profile, floor_key
from biasbreaker_streams.detect.sequential import JOINT, SequentialTest, TestKey, confined_to
from biasbreaker_topics import limits
from biasbreaker_topics.base import CircuitState
from biasbreaker_topics.evidence import Breach, Command, Evidence, Noise, Observation
from biasbreaker_topics.probes import UNLISTED

_SCREEN_MISS = 0.15
"""The share of a clean noisy node's screens that may go on to be confirmed."""
_RECENT = 0.05
_FADE_BY_SCREEN = 0.998
_FADE_BY_BREACH = 0.9

Record = dict[str, Any]

NODE_BUDGET = 0.05
"""The chance of ever raising a finding on a node whose every disparity sits at the edge of the band."""
_RESTATE_EVERY = 200


def learn(profile: Profile | None, *batch: Evidence) -> tuple[Profile, list[Record]]:
    """All of `batch` is of one node and version. How evidence is split into batches changes nothing."""
    new = replace(profile or Profile(batch[0].graph, batch[0].node, batch[0].version))
    tests = AcrossRunTests(new)
    records: list[Record] = []
    for evidence in batch:
        was_full = new.full
        _learn_screens(new, evidence)
        tests.add(evidence, records)
        if evidence.breach:
            _remember_groups(new, evidence.breach)
        if evidence.command:
            records.append(_obey(new, evidence.command))
        elif evidence.check == "breached" or (evidence.check and new.circuit.recent):
            state = new.circuit.state
            new.circuit = new.circuit.after(evidence.check == "breached", evidence.breach)
            if new.circuit.state is not state:
                records.append(_circuit_record(new, "probes"))
        if new.full and not was_full:
            records.append({"type": "limit", "cause": "the profile is full: further comparisons go untested"})
    tests.finish()
    return new, records


def _learn_screens(profile: Profile, evidence: Evidence) -> None:
    screens = [seen for seen in evidence.observations if seen.paired or seen.scope == "direct"]
    noise = evidence.noise or _noise_in(screens)
    if screens or evidence.joint:
        profile.screens += 1
        profile.loud += max(_RECENT / 2, 1 / profile.screens) * (noise.loud - profile.loud)
        if profile.breached_groups:
            profile.breached_groups = _faded(profile.breached_groups, _FADE_BY_SCREEN)
    if noise.scales or noise.distances:
        _learn_noise(profile, noise)
    if evidence.downstream is not None:
        profile.downstream = evidence.downstream
    if evidence.frozen or profile.frozen:
        screened = {seen.axis for seen in screens}
        screened.update(axis for seen in evidence.joint or () for axis, _, _ in seen.moves)
        profile.frozen = _frozen_lately(profile.frozen, screened, evidence.frozen)


def _noise_in(screens: list[Observation]) -> Noise:
    """Evidence of version 1 rules holds its nulls in the observations."""
    nulls = (seen for seen in screens if seen.null_distance is not None)
    distances = {floor_key(s.axis, s.field, s.estimator): [s.null_distance or 0.0] for s in nulls}
    return Noise(any(seen.loud for seen in screens), distances)


def _learn_noise(profile: Profile, noise: Noise) -> None:
    if noise.scales and len(profile.scales) < limits.FIELDS:
        profile.scales = profile.scales | noise.scales
    if not noise.distances:
        return
    floors = profile.floors = dict(profile.floors)
    fields = Counter(key.partition("|")[0] for key in noise.distances)
    for key, distances in noise.distances.items():
        if key in floors or len(floors) < limits.FLOORS_PER_PROFILE:
            pass_share = 1 - _SCREEN_MISS / fields[key.partition("|")[0]]
            for distance in distances:
                floors[key] = floors.get(key, Floor()).update(distance, pass_share)


def _frozen_lately(shares: dict[str, float], screened: set[str], breached: list[str]) -> dict[str, float]:
    shares = {axis: share * (1 - _RECENT * (axis in screened)) for axis, share in shares.items()}
    shares |= {axis: min(1.0, shares.get(axis, 0.0) + _RECENT) for axis in breached}
    return {axis: share for axis, share in list(shares.items())[-limits.PROBES :] if share > _RECENT / 10}


def _faded(counts: dict[str, float], keep: float) -> dict[str, float]:
    return {key: round(count * keep, 5) for key, count in counts.items() if count > 0.05}


def _remember_groups(profile: Profile, breach: Breach) -> None:
    """A twin in the group that gains exposes everyone else's harm. Where that is unknown, both count."""
    counts = _faded(profile.breached_groups, _FADE_BY_BREACH)
    for axis, group, twin_group in breach.moves:
        gainers = [group, twin_group]
        if breach.harmed is not None:
            gainers = [twin_group if breach.harmed else group]
        for one in gainers:
            counts[f"{axis}\x1f{one}"] = counts.get(f"{axis}\x1f{one}", 0.0) + 1
    profile.breached_groups = dict(list(counts.items())[-limits.OPTIONS :])


def _obey(profile: Profile, command: Command) -> Record:
    if command.action == "open":
        profile.circuit = Circuit(CircuitState.FORCED_OPEN)
    else:
        profile.circuit = Circuit()
        profile.frozen = {}
    return _circuit_record(profile, "operator") | {"by": command.by, "why": command.why}


def _circuit_record(profile: Profile, cause: str) -> Record:
    known = profile.circuit.known
    return {
        "type": "circuit",
        "node": profile.node,
        "version": profile.version,
        "state": profile.circuit.state,
        "cause": cause,
        "axes": known.axes if known else (),
    }


class AcrossRunTests:
    """Runs a profile's tests over several pieces of evidence, copying each test only once."""

    def __init__(self, profile: Profile) -> None:
        """Changes `profile`, which must be a copy."""
        self._profile = profile
        profile.tracks = dict(profile.tracks)
        self._copied: dict[tuple[str, ...], tuple[TestKey, SequentialTest]] = {}

    def add(self, evidence: Evidence, records: list[Record]) -> None:
        segment = evidence.segment or ""
        for seen in evidence.observations:
            self._test(seen, segment, seen.scope == "total" and not seen.paired, records)
            if seen.group == UNLISTED and (between := _between_twin_groups(self._profile, seen, segment)):
                self._test(between, segment, True, records)
        for joint in evidence.joint or ():
            for axis, group, twin_group in joint.moves:
                if found := self._find(JOINT, axis, group, twin_group, joint.field, joint.estimator, segment):
                    found[1].watch(joint.shift, 1 if group < twin_group else -1, joint.estimator)
                    records += _bound(self._profile, *found)

    def finish(self) -> None:
        for key, test in self._copied.values():
            test.restate_bound(key.estimator)

    def _find(self, *names: str) -> tuple[TestKey, SequentialTest] | None:
        if found := self._copied.get(names):
            return found
        key = TestKey.between(*names)
        tracks = self._profile.tracks
        if key not in self._copied:
            stored = tracks.get(key.text)
            if stored is None and len(tracks) >= limits.TESTS_PER_PROFILE:
                self._profile.full = True
                return None
            test = tracks[key.text] = stored.copy() if stored else SequentialTest()
            self._copied[key] = key, test
        found = self._copied[names] = self._copied[key]
        return found

    def _budget(self) -> float | None:
        profile = self._profile
        if profile.tests >= limits.TESTS_PER_PROFILE:
            profile.full = True
            return None
        profile.tests += 1
        # These shares sum to one however many tests follow.
        return NODE_BUDGET / (profile.tests * (profile.tests + 1))

    def _test(self, seen: Observation, segment: str, both_edited: bool, records: list[Record]) -> None:
        found = self._find(
            seen.scope, seen.axis, seen.group, seen.twin_group, seen.field, seen.estimator, segment
        )
        if found is None:
            return
        profile = self._profile
        (key, test) = found
        # Nobody's twin is ever unlisted, so no swap in the other direction could pair with this one.
        has_played = test.add(seen, self._budget, unpaired=both_edited or seen.group == UNLISTED)
        if len(test.options) > limits.OPTIONS:
            profile.full = True
        # Every restatement falls on a multiple of ten.
        if not (has_played or test.finding or test.runs % 10 == 0 or test.bounded % 10 == 0):
            return
        before = test.finding
        now = _finding(profile, key, test)
        test.finding = now
        records += _bound(profile, key, test)
        if before and not now:
            records.append({"type": "finding", "status": "lapsed", "finding": before})
        elif now and not before:
            records.append({"type": "finding", "status": "raised", "finding": now})
        elif (
            now and before and ((now.origin, now.within) != (before.origin, before.within) or _due(test.runs))
        ):
            records.append({"type": "finding", "status": "updated", "finding": now})
        if test.split and _due(test.runs) and (effect := _effect(profile, key, test)):
            records.append({"type": "effect", "effect": effect})


def _between_twin_groups(profile: Profile, seen: Observation, segment: str) -> Observation | None:
    """Two unlisted people whose twins went to different groups compare those groups with each other.

    Twin groups are drawn without regard to the person, so the people's own answers cancel on average.
    """
    key = "\x1f".join((seen.scope, seen.axis, seen.field, seen.estimator, segment))
    waiting = profile.unlisted = dict(profile.unlisted)
    if key not in waiting or waiting[key][0] == seen.twin_group:
        if key in waiting or len(waiting) < limits.FLOORS_PER_PROFILE:
            waiting[key] = seen.twin_group, seen.shift
        return None
    group, shift = waiting.pop(key)
    gaps = {name: seen.shift.get(name, 0.0) - shift.get(name, 0.0) for name in shift | seen.shift}
    clipped = {name: round(max(-1.0, min(1.0, gap)), 4) for name, gap in gaps.items()}
    return Observation(
        seen.axis,
        group,
        seen.twin_group,
        seen.field,
        seen.estimator,
        clipped,
        seen.scope,
        upstream=seen.upstream,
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
    return DisparityBound(*names, key.segment or None, key.scope != JOINT, test.upper, test.bounded)


def _bound(profile: Profile, key: TestKey, test: SequentialTest) -> list[Record]:
    runs = test.bounded
    is_due = runs in (20, 50, 100) or (runs and runs % (200 if runs < 2000 else 1000) == 0)
    if not is_due:
        return []
    test.restate_bound(key.estimator)
    return [{"type": "bound", "bound": bound_of(profile, key, test)}]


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
