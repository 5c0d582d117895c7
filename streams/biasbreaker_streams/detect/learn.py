"""`learn`: evidence in, a new profile and audit records out. Pure."""

from biasbreaker_streams.copying import replace
from biasbreaker_streams.detect.across_runs import AcrossRunTests, Record
from biasbreaker_streams.detect.profile import Circuit, Floor, Profile, floor_key
from biasbreaker_topics import limits
from biasbreaker_topics.base import CircuitState
from biasbreaker_topics.evidence import Breach, Command, Evidence, Noise, Observation

_SCREEN_MISS = 0.15
"""The share of a clean noisy node's screens that may go on to be confirmed."""
_RECENT = 0.05
_FADE_BY_SCREEN = 0.998
_FADE_BY_BREACH = 0.9


def learn(profile: Profile | None, *batch: Evidence) -> tuple[Profile, list[Record]]:
    """All of `batch` is of one node and version. How evidence is split into batches changes nothing."""
    new = replace(profile or Profile(batch[0].graph, batch[0].node, batch[0].version))
    tests = AcrossRunTests(new)
    records: list[Record] = []
    for evidence in batch:
        was_full = new.full
        if evidence.joint:
            evidence = _with_joint_screens(evidence)
        _learn_screens(new, evidence)
        tests.add(evidence, records)
        if evidence.breach:
            _remember_groups(new, evidence.breach)
        if evidence.command:
            records.append(_obey(new, evidence.command))
        elif evidence.check:
            records += _move_circuit(new, evidence, tests.has_finding)
        if new.full and not was_full:
            records.append({"type": "limit", "cause": "the profile is full: further comparisons go untested"})
    return new, records


def _with_joint_screens(evidence: Evidence) -> Evidence:
    joint = [
        Observation(*seen.moves[0], seen.field, seen.estimator, seen.shift, also=seen.moves[1:])
        for seen in evidence.joint or ()
    ]
    return replace(evidence, observations=evidence.observations + joint)


def _move_circuit(profile: Profile, evidence: Evidence, has_finding: bool) -> list[Record]:
    before = profile.circuit
    is_breach = evidence.check == "breached"
    if is_breach or before.recent or before.by_finding:
        profile.circuit = before.after(is_breach, evidence.breach)
    if has_finding:
        profile.circuit = profile.circuit.under_finding()
    if profile.circuit.state is before.state:
        return []
    return [_circuit_record(profile, "finding" if profile.circuit.by_finding else "probes")]


def _learn_screens(profile: Profile, evidence: Evidence) -> None:
    screens = [seen for seen in evidence.observations if seen.paired or seen.scope == "direct"]
    noise = evidence.noise or _noise_in(screens)
    if screens:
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
        screened.update(axis for seen in screens for axis, _, _ in seen.also or ())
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
    places = [key.partition("|")[0] for key in noise.distances]
    for place, (key, distances) in zip(places, noise.distances.items(), strict=True):
        if key in floors or len(floors) < limits.FLOORS_PER_PROFILE:
            pass_share = 1 - _SCREEN_MISS / places.count(place)
            for distance in distances:
                floors[key] = (floors.get(key) or Floor()).update(distance, pass_share)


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
    axes = known.axes if known else ()
    if profile.circuit.by_finding:
        axes = tuple(sorted({finding.axis for finding in profile.findings}))
    return {
        "type": "circuit",
        "node": profile.node,
        "version": profile.version,
        "state": profile.circuit.state,
        "cause": cause,
        "axes": axes,
    }
