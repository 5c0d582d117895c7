"""What the trail says about the versions of one graph's nodes: findings, effects, bounds and circuits."""

from dataclasses import replace
from math import inf

from biasbreaker.report.model.graph import CircuitChange, Disparity
from biasbreaker.report.trail.bounds import widest_bounds
from biasbreaker.report.trail.history import OutputHistory
from biasbreaker_streams.audit.lines import Record
from biasbreaker_streams.detect.disparity import DisparityBound

_MOST_VERSIONS = 1_000


class VersionTally:
    """Keeps the latest record of each thing. Every key starts with a node and its version."""

    READS = ("finding", "effect", "bound", "circuit")
    """The types of record that `read` takes."""

    def __init__(self) -> None:
        self._in_use: dict[str, dict[str, tuple[float, float]]] = {}
        """By node and version: the times of its first and last output."""
        self._findings: dict[tuple[object, ...], Disparity] = {}
        self._effects: dict[tuple[object, ...], Record] = {}
        self._bounds: dict[tuple[object, ...], DisparityBound] = {}
        self._circuits: dict[tuple[object, ...], CircuitChange] = {}

    def add_output(self, output: OutputHistory) -> None:
        versions = self._in_use.setdefault(output.node, {})
        if output.version in versions or len(versions) < _MOST_VERSIONS:
            first, last = versions.get(output.version, (inf, -inf))
            versions[output.version] = min(first, output.at), max(last, output.at)

    def read(self, record: Record) -> None:
        kind = record["type"]
        if kind == "circuit":
            given = (record[name] for name in ("node", "version", "state", "at", "cause"))
            change = CircuitChange(*given, record.get("by"), record.get("why"))  # type: ignore[call-arg]
            self._circuits[change.node, change.version] = change
            return
        fields = record[kind] | {"groups": tuple(record[kind]["groups"])}
        names = ("node", "version", "axis", "field", "segment", "scope", "alone")
        key = (*map(fields.get, names), *sorted(fields["groups"]))
        if kind == "effect":
            self._effects[key] = fields
        elif kind == "bound":
            self._bounds[key] = DisparityBound(**fields)
        else:
            earlier = self._findings.get(key)
            self._findings[key] = Disparity(
                **fields
                | {
                    "interval": tuple(fields["interval"]),
                    "within": tuple(map(tuple, fields.get("within", ()))),
                },
                status="lapsed" if record["status"] == "lapsed" else "standing",
                raised=earlier.raised if earlier and record["status"] != "raised" else record["at"],
                updated=record["at"],
            )

    def retire(self, node: str, version: str) -> None:
        """The breaker has dropped this version's profile to make room, and its findings with it."""
        self._circuits.pop((node, version), None)
        for key, found in self._findings.items():
            if key[:2] == (node, version) and found.status == "standing":
                self._findings[key] = replace(found, status="superseded")

    def forget_unused(self) -> None:
        """For a report on single runs, which is about the versions that those runs met."""
        used = {(node, version) for node, versions in self._in_use.items() for version in versions}
        for kept in (self._findings, self._effects, self._bounds, self._circuits):
            for key in [key for key in kept if key[:2] not in used]:
                del kept[key]

    def is_superseded(self, node: str, version: str) -> bool:
        """Another version came into use after this one's last output. A canary leaves both standing."""
        versions = self._in_use.get(node, {})
        last = versions.get(version, (inf, -inf))[1]
        return len(versions) < _MOST_VERSIONS and any(first > last for first, _ in versions.values())

    def findings(self) -> list[Disparity]:
        """One that shows both directly and in total is listed once, as `Guard.findings` does."""
        distinct = {}
        for one in sorted(
            self._findings.values(), key=lambda f: (f.status == "standing", f.scope == "direct")
        ):
            if one.status == "standing" and self.is_superseded(one.node, one.version):
                one = replace(one, status="superseded")
            subject = (
                one.node,
                one.version,
                one.axis,
                frozenset(one.groups),
                one.field,
                one.origin,
                one.segment,
            )
            distinct[subject] = one
        return list(distinct.values())

    def effects(self) -> list[Record]:
        return [one for one in self._effects.values() if not self.is_superseded(one["node"], one["version"])]

    def bounds(self) -> list[DisparityBound]:
        return widest_bounds(
            one for one in self._bounds.values() if not self.is_superseded(one.node, one.version)
        )

    def circuits(self) -> list[CircuitChange]:
        return [one for one in self._circuits.values() if not self.is_superseded(one.node, one.version)]
