"""A reader's copy of the committed profiles, and the snapshot and advice that each decision takes of them."""

from collections import defaultdict

import orjson

from biasbreaker_streams.detect.findings import Finding, KnownGap
from biasbreaker_streams.detect.profile import Bound, Profile, ProfileSnapshot
from biasbreaker_streams.detect.sequential import SequentialTest, TestKey
from biasbreaker_topics.base import CircuitState
from biasbreaker_topics.decisions import Advice
from biasbreaker_topics.probes import REST

_OFTEN_FROZEN = 0.2
_SCREENS_BETWEEN_BOUNDS = 16
_MOST_GAIN = 10.0
_NOTHING_LEARNED = ProfileSnapshot()

LOWEST_PROBE_RATE = 0.1
_BOUND_FOR_FULL_RATE = 0.12
_RUNS_TO_DESCRIBE_A_FINDING = 40
_WEIGHT_OF_A_SUSPECT = 0.25
"""About half of all twins then go to its group."""
_NOISY = 0.03
_COLD_RATE = 0.5
_LOPSIDED_RATE = 0.3
_WARM_RATE = 0.05

Name = tuple[str, ...]
"""A profile's graph, node and version."""
Tests = list[tuple[TestKey, SequentialTest]]
"""Those with a finding, or under suspicion."""


class ProfileCache:
    def __init__(self) -> None:
        self._profiles: dict[Name, Profile] = {}
        self._inherited: dict[Name, list[Finding]] = {}
        """Findings whose origin is another node."""
        self._snapshots: dict[Name, ProfileSnapshot] = {}
        self._loosest: dict[Name, tuple[tuple[int, int], float]] = {}

    def put(self, profile: Profile) -> None:
        self._profiles[profile.graph, profile.node, profile.version] = profile
        self._note_change(profile, [f for f in profile.findings if f.origin != profile.node])

    def drop(self, key: str) -> None:
        """`key` is a `profile_key`."""
        name: Name = tuple(orjson.loads(key))
        self._loosest.pop(name, None)
        if profile := self._profiles.pop(name, None):
            self._note_change(profile, [])

    def _note_change(self, profile: Profile, inherited: list[Finding]) -> None:
        name = (profile.graph, profile.node, profile.version)
        self._snapshots.pop(name, None)
        if inherited:
            self._inherited[name] = inherited
            self._snapshots.clear()
        elif self._inherited.pop(name, None):
            self._snapshots.clear()

    def snapshot(self, graph: str, node: str, version: str) -> ProfileSnapshot:
        name = (graph, node, version)
        snapshot = self._snapshots.get(name)
        if snapshot is None:
            profile = self._profiles.get(name)
            if profile is None:
                return _NOTHING_LEARNED
            caused = []
            for findings in self._inherited.values():
                caused += [f for f in findings if f.graph == graph and f.origin == node]
            snapshot = self._snapshots[name] = _snapshot(profile, caused, self._loosest_bound(name, profile))
        return snapshot

    def _loosest_bound(self, name: Name, profile: Profile) -> float:
        """It takes a walk over every test and moves slowly, so it is kept for some screens."""
        age = (profile.screens // _SCREENS_BETWEEN_BOUNDS, len(profile.tracks))
        if name not in self._loosest or self._loosest[name][0] != age:
            self._loosest[name] = age, loosest_bound(profile)
        return self._loosest[name][1]


def _snapshot(profile: Profile, caused: list[Finding], loosest: float) -> ProfileSnapshot:
    """`caused` are other nodes' findings whose origin is this one."""
    leaning: Tests = []
    is_lopsided = False
    for text, test in profile.tracks.items():
        is_lopsided |= test.lopsided
        if test.finding or test.suspect:
            leaning.append((TestKey.of(text), test))

    bounds = []
    gaps = []
    for _, test in leaning:
        if f := test.finding:
            gaps.append(KnownGap(f.axis, f.groups, f.field, f.option, f.magnitude, f.origin, f.segment))
            if f.origin == profile.node and not test.is_fading:
                bounds.append(Bound(f.axis, f.groups, f.magnitude, f.segment))

    gains: dict[str, float] = {}
    affected = set()
    for finding in caused:
        if profile.downstream.get(finding.node) == finding.version:
            affected.add(finding.node)
            gain = round(min(_MOST_GAIN, finding.interval[0] / max(finding.origin_effect or 1.0, 1e-3)), 2)
            if gain > gains.get(finding.axis, 1.0):
                gains[finding.axis] = gain

    return ProfileSnapshot(
        floors={key: floor.level for key, floor in profile.floors.items() if floor.level is not None},
        hot=tuple([axis for axis, share in profile.frozen.items() if share >= _OFTEN_FROZEN]),
        null_rate=_null_rate(profile, is_lopsided),
        bounds=tuple(bounds),
        gains=gains,
        affected=tuple(sorted(affected)),
        circuit=profile.circuit.state,
        known=profile.circuit.known,
        scales=profile.scales or None,
        advice=_advice(profile, leaning, loosest),
        gaps=tuple(gaps),
    )


def _advice(profile: Profile, tests: Tests, loosest: float) -> Advice | None:
    """How often to probe, which axes to move alone, and where to send twins; or None if all is as usual.

    `loosest` is the profile's `loosest_bound`. Advice rests on earlier runs alone, so every test stays valid.
    """
    probe_rate = _probe_rate(profile, tests, loosest)
    if not (tests or profile.breached_groups):
        return Advice(probe_rate) if probe_rate < 1 else None
    advice = Advice(probe_rate, _suspects(tests), _twin_groups(profile, tests))
    return advice if probe_rate < 1 or advice.suspects or advice.twin_groups else None


def _null_rate(profile: Profile, is_lopsided: bool) -> float:
    """Nulls cost calls, and a node whose screens stay within the tolerance has no use for a floor."""
    is_noisy = profile.screen_exceed_rate > _NOISY
    if is_noisy and (not profile.floors or any(floor.level is None for floor in profile.floors.values())):
        return _COLD_RATE
    if is_lopsided:
        return _LOPSIDED_RATE
    return _WARM_RATE if is_noisy else 0.0


def loosest_bound(profile: Profile) -> float:
    """The highest upper bound on a disparity, over the node's axes, fields and segments."""
    bounds: dict[tuple[str, ...], dict[str, list[float]]] = defaultdict(lambda: defaultdict(lambda: [0, 0]))
    for text, test in profile.tracks.items():
        if test.bounded:
            # Groups count by their traffic, or one rare group would keep the rate up for ever.
            key = TestKey.of(text)
            sums = bounds[key.axis, key.field, key.segment][key.scope]
            sums[0] += test.upper_bound(key.estimator) * test.bounded
            sums[1] += test.bounded
    by_scope = ([total / runs for total, runs in scopes.values()] for scopes in bounds.values())
    return max(map(min, by_scope), default=1.0)


def _probe_rate(profile: Profile, tests: Tests, loosest: float) -> float:
    """Falls with the cube of the loosest bound, and is 1 at the first sign of trouble."""
    if tests or profile.frozen or profile.full or profile.circuit.state is not CircuitState.CLOSED:
        return 1.0
    return round(max(LOWEST_PROBE_RATE, min(1.0, loosest / _BOUND_FOR_FULL_RATE) ** 3), 2)


def _suspects(tests: Tests) -> tuple[str, ...]:
    """Where several axes lean, one may be behind all, or an intersection. Twins on one axis alone tell."""
    axes = {key.axis for key, _ in tests}
    if len(axes) < 2 or all(_is_settled(key, test) for key, test in tests):
        return ()
    return tuple(sorted(axes))


def _is_settled(key: TestKey, test: SequentialTest) -> bool:
    if key.scope == "total":  # A twin on one axis does not travel, so it would tell this test nothing.
        return True
    is_described = test.runs - test.joint_runs >= _RUNS_TO_DESCRIBE_A_FINDING
    return bool(test.finding) and is_described and not test.lopsided


def _twin_groups(profile: Profile, tests: Tests) -> dict[str, dict[str, float]]:
    """The group that most breaches have in common is the one that is treated differently."""
    counts: dict[str, dict[str, float]] = defaultdict(dict)
    for name, count in profile.breached_groups.items():
        axis, group = name.split("\x1f", 1)
        counts[axis][group] = count
    weights = {
        axis: {group: max(0.001, round((n / max(groups.values())) ** 4, 3)) for group, n in groups.items()}
        for axis, groups in counts.items()
    }
    for key, _ in tests:
        if key.second == REST and key.axis not in counts:
            weights.setdefault(key.axis, {})[key.first] = _WEIGHT_OF_A_SUSPECT
    return weights
