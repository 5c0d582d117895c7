"""SARIF 2.1.0, with what GitHub code scanning needs beyond the schema. It never holds people's text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import quote

from biasbreaker.escaping import inert
from biasbreaker.report.gaps import describe, provenance
from biasbreaker.report.model import Report, Severity
from biasbreaker.report.words import KINDS, by_outcome, counted
from biasbreaker_topics.codec import encode

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
MOST_RESULTS = 5_000

_SOURCE = re.compile(r"(.+?)(?::(\d{1,9}))?", re.DOTALL)
# Brackets make links and braces make placeholders in a SARIF message; some viewers also render Markdown.
_ACTIVE = re.compile(r"[\[\]{}<>`]|(?<=:)/(?=/)")


@dataclass(frozen=True)
class Rule:
    level: Severity
    title: str
    meaning: str
    advice: str


_EXPLAIN = "`biasbreaker audit explain RUN` shows"
RULES = {
    "breach": Rule(
        "error",
        "The answer depends on the person's group",
        "Fresh draws confirmed that moving the person to another group changes this node's answer too much.",
        f"{_EXPLAIN} the axis and the edit. Look for the group or a proxy in the prompt and its data.",
    ),
    "history": Rule(
        "error",
        "A node with known bias went unmeasured",
        "The probe was skipped or inconclusive, and the node's standing finding breached the tolerance.",
        "Mend the node and give it a new `version`, which starts its history afresh.",
    ),
    "circuit": Rule(
        "error",
        "A node's circuit was open",
        "The node was known to be biased, so a difference from one twin counted as bias, unconfirmed.",
        "Mend the node and give it a new `version`. `biasbreaker circuit list` shows the circuits.",
    ),
    "finding": Rule(
        "warning",
        "A disparity between groups across runs",
        "Over many runs this node treats two groups differently, though perhaps too little to show in one.",
        "Mend the node that the message names as the origin, and give it a new `version`.",
    ),
    "unchecked": Rule(
        "warning",
        "A node's check failed",
        "The probe of this node failed, so its output was frozen or promoted unchecked, as `on_error` says.",
        f"{_EXPLAIN} the cause. A timeout or a rate limit on the probe calls is the usual one.",
    ),
    "held_back": Rule(
        "note",
        "A node ran on an output that was not promoted",
        "The node consumed an output that was frozen or undecided, so its own output was frozen too.",
        "Wait for `promote` before an output is passed on.",
    ),
    "unanswered": Rule(
        "warning",
        "The breaker gave no answer",
        "A producer got no decision in time, so it promoted or froze an output unchecked.",
        "Check the workers and their lag with `biasbreaker status`.",
    ),
    "reject": Rule(
        "warning",
        "Messages were rejected",
        "The breaker could not use these messages, so what they held was not checked.",
        "The HTML and JSON reports list the causes. Mend the producer.",
    ),
    "damaged": Rule(
        "error",
        "The audit trail does not verify",
        "A record was edited, removed, repeated or moved, so the other results cannot be relied on.",
        "Run `biasbreaker audit verify`, and compare with a fresh export.",
    ),
}


def to_sarif(report: Report, root: Path, fallback: str) -> dict[str, Any]:
    """Paths are made relative to `root`. A result with no guarded function points at `fallback`."""
    sources = {(graph.name, node.name): node.source for graph in report.graphs for node in graph.nodes}
    results = [
        {
            "ruleId": rule,
            "ruleIndex": list(RULES).index(rule),
            "level": RULES[rule].level,
            "message": {"text": _plain(text)},
            "locations": [{"physicalLocation": _location(sources.get(subject[:2]) or f"{fallback}:1", root)}],
            # Of what was found and not of where, so that an alert follows its function when the line moves.
            "partialFingerprints": {
                "primaryLocationLineHash": sha256(encode([rule, subject])).hexdigest()[:32]
            },
        }
        for rule, subject, text in _results(report)
    ]
    results.sort(key=lambda result: result["level"] != "error")
    notes = [(point.level, point.text) for point in report.verdict.points if point.level != "info"]
    if len(results) > MOST_RESULTS:
        notes.append(("warning", f"Only {MOST_RESULTS:,} of {len(results):,} results are listed."))
    invocation = {
        "executionSuccessful": report.integrity.status != "damaged",
        "toolExecutionNotifications": [
            {"level": level, "message": {"text": _plain(text)}} for level, text in notes
        ],
    }
    rules = [_rule(name, rule) for name, rule in RULES.items()]
    run = {
        "tool": {"driver": {"name": "biasbreaker", "version": version("biasbreaker"), "rules": rules}},
        "invocations": [invocation],
        "results": results[:MOST_RESULTS],
        "properties": {
            "verdict": report.verdict.status,
            "headline": _plain(report.verdict.headline),
            "coverage": report.totals.coverage,
            "coverage_by_axis": report.totals.coverage_by_axis,
            "cost": report.totals.cost,
        },
    }
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}


def _results(report: Report) -> Iterator[tuple[str, tuple[Any, ...], str]]:
    for kind in report.incident_kinds:
        if kind.kind not in ("unchecked", "unanswered", "operator", "unmasked"):
            measure = f" on {kind.axis}" if kind.axis else ""
            what = (
                f"{counted(kind.count, 'output')} of {kind.node} in {kind.graph}: {KINDS[kind.kind]}{measure}"
            )
            text = f"{what}. Outcomes: {by_outcome(kind.outcomes)}. For example, run {kind.example}."
            yield kind.kind, (kind.graph, kind.node, kind.axis), text
    for found in (gap for gap in report.gaps if gap.basis == "standing"):
        subject = (
            found.graph,
            found.node,
            found.version,
            found.axis,
            sorted(found.groups),
            found.field,
            found.origin,
            *filter(None, [found.segment]),
        )
        yield "finding", subject, f"{describe(found)} In {found.graph}. {provenance(found)}"
    for graph in report.graphs:
        for node in graph.nodes:
            if failed := node.coverage["failed"]:
                outputs = f"{failed:,} of {counted(node.outputs, 'output')}"
                yield (
                    "unchecked",
                    (graph.name, node.name),
                    f"The check failed on {outputs} of {node.name} in {graph.name}.",
                )
    for point in report.verdict.points:
        if point.code in ("unanswered", "reject", "damaged"):
            yield point.code, (), point.text


def _rule(name: str, rule: Rule) -> dict[str, Any]:
    return {
        "id": name,
        "name": name.title().replace("_", ""),
        "shortDescription": {"text": rule.title},
        "fullDescription": {"text": rule.meaning},
        "help": {"text": rule.advice, "markdown": rule.advice},
        "defaultConfiguration": {"level": rule.level},
        "properties": {"tags": ["fairness"]},
    }


def _location(source: str, root: Path) -> dict[str, Any]:
    found = _SOURCE.fullmatch(source)
    name = found[1] if found else source
    line = int(found[2]) if found and found[2] else 1
    # A Windows path reads both separators, and the producer may have run on either system.
    path = PureWindowsPath(name)
    base = PureWindowsPath(root.absolute())
    if path.is_relative_to(base):
        path = path.relative_to(base)
    uri = f"file:///{quote(path.as_posix().lstrip('/'), safe='/:')}" if path.root else quote(path.as_posix())
    return {"artifactLocation": {"uri": uri}, "region": {"startLine": max(1, line)}}


def _plain(text: str) -> str:
    return _ACTIVE.sub(lambda found: f"\\x{ord(found[0]):02x}", inert(text))
