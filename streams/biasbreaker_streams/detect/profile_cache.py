"""A reader's copy of the committed profiles, and the snapshot and advice that each decision takes of them."""

from collections import defaultdict

from biasbreaker_streams.detect.findings import Finding, KnownGap
from biasbreaker_streams.detect.profile import Bound, Profile, ProfileSnapshot
from biasbreaker_streams.detect.sequential import SequentialTest, TestKey
from biasbreaker_topics.base import CircuitState
from biasbreaker_topics.decisions import Advice
from biasbreaker_topics.evidence import profile_key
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

Tests = list[tuple[TestKey, SequentialTest]]
"""Those with a finding, or under suspicion."""


class ProfileCache:
    def __init__(self) -> None:
        self._profiles: dict[str, Profile] = {}
        self._inherited: dict[str, dict[str, list[Finding]]] = {}
        """By graph and profile: findings whose origin is another node."""
        self._snapshots: dict[tuple[str, str, str], ProfileSnapshot] = {}
        self._loosest: dict[str, tuple[tuple[int, int], float]] = {}

    def put(self, profile: Profile) -> None:
        key = profile.key
        self._profiles[key] = profile
        self._note_change(profile, key, [f for f in profile.findings if f.origin != profile.node])

    def drop(self, key: str) -> None:
        self._loosest.pop(key, None)
        if profile := self._profiles.pop(key, None):
            self._note_change(profile, key, [])

    def _note_change(self, profile: Profile, key: str, inherited: list[Finding]) -> None:
        self._snapshots.pop((profile.graph, profile.node, profile.version), None)
        if inherited:
            self._inherited.setdefault(profile.graph, {})[key] = inherited
            self._snapshots.clear()
        elif self._inherited.get(profile.graph, {}).pop(key, None):
            self._snapshots.clear()

    def snapshot(self, graph: str, node: str, version: str) -> ProfileSnapshot:
        snapshot = self._snapshots.get((graph, node, version))
        if snapshot is None:
            profile = self._profiles.get(profile_key(graph, node, version))
            if profile is None:
                return _NOTHING_LEARNED
            caused = [
                f for found in self._inherited.get(graph, {}).values() for f in found if f.origin == node
            ]
            snapshot = self._snapshots[graph, node, version] = _snapshot(
                profile, caused, self._loosest_bound(profile)
            )
        return snapshot

    def _loosest_bound(self, profile: Profile) -> float:
        """It takes a walk over every test and moves slowly, so it is kept for some screens."""
        key = profile.key
        age = (profile.screens // _SCREENS_BETWEEN_BOUNDS, len(profile.tracks))
        if key not in self._loosest or self._loosest[key][0] != age:
            self._loosest[key] = age, loosest_bound(profile)
        return self._loosest[key][1]


def _snapshot(profile: Profile, caused: list[Finding], loosest: float) -> ProfileSnapshot:
    gains: dict[str, float] = {}
    caused = [finding for finding in caused if profile.downstream.get(finding.node) == finding.version]
    for finding in caused:
        gain = round(min(_MOST_GAIN, finding.interval[0] / max(finding.origin_effect or 1.0, 1e-3)), 2)
        if gain > gains.get(finding.axis, 1.0):
            gains[finding.axis] = gain
    firm = (test.finding for test in profile.tracks.values() if test.finding and not test.is_fading)
    return ProfileSnapshot(
        {key: floor.level for key, floor in profile.floors.items() if floor.level is not None},
        tuple(axis for axis, share in profile.frozen.items() if share >= _OFTEN_FROZEN),
        null_rate(profile),
        tuple(Bound(f.axis, f.groups, f.magnitude, f.segment) for f in firm if f.origin == profile.node),
        gains,
        tuple(sorted({finding.node for finding in caused})),
        profile.circuit.state,
        profile.circuit.known,
        profile.scales or None,
        advise(profile, loosest),
        tuple(
            KnownGap(f.axis, f.groups, f.field, f.option, f.magnitude, f.origin, f.segment)
            for f in profile.findings
        ),
    )


def advise(profile: Profile, loosest: float) -> Advice | None:
    """How often to probe, which axes to move alone, and where to send twins; or None if all is as usual.

    `loosest` is the profile's `loosest_bound`. Advice rests on earlier runs alone, so every test stays valid.
    """
    tests = [(TestKey.of(key), test) for key, test in profile.tracks.items() if test.finding or test.suspect]
    advice = Advice(_probe_rate(profile, tests, loosest), _suspects(tests), _twin_groups(profile, tests))
    return advice if advice.probe_rate < 1 or advice.suspects or advice.twin_groups else None


def null_rate(profile: Profile) -> float:
    """Nulls cost calls, and a node whose screens stay within the tolerance has no use for a floor."""
    is_noisy = profile.screen_exceed_rate > _NOISY
    if is_noisy and (not profile.floors or any(floor.level is None for floor in profile.floors.values())):
        return _COLD_RATE
    if any(test.lopsided for test in profile.tracks.values()):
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
            sums[0] += test.upper * test.bounded
            sums[1] += test.bounded
    by_scope = ([total / runs for total, runs in scopes.values()] for scopes in bounds.values())
    return max(map(min, by_scope), default=1.0)


def _probe_rate(profile: Profile, tests: Tests, loosest: float) -> float:
    """Falls with the cube of the loosest bound, and is 1 at the first sign of trouble."""
    if profile.frozen or profile.full or profile.circuit.state is not CircuitState.CLOSED:
        return 1.0
    if tests:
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
