"""`biasbreaker review`."""

import getpass
import json
from collections import Counter
from datetime import UTC, datetime
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

import orjson
import typer

from biasbreaker.cli.options import Encoding, Flags, Graph, Where, parse_period, spread
from biasbreaker.output import say, say_json, warn
from biasbreaker.review import IncidentDetails, Reviews
from biasbreaker.review.filters import FILTERS, cause_of, opened_at
from biasbreaker.review.reviews import BulkAction
from biasbreaker.review.values import Unfamiliar
from biasbreaker.rows import read_text
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.quarantine import Incident

app = typer.Typer(help="Decide the outputs that wait for a person.", no_args_is_help=True)

RunId = Annotated[str | None, typer.Argument(metavar="[RUN]", show_default=False)]
OutputId = Annotated[
    str | None, typer.Option("--output", metavar="ID", help="Which one, if the run has several.")
]
Case = Annotated[str | None, typer.Option(metavar="ID", help="In place of RUN: every run under this case.")]
Every = Annotated[
    bool, typer.Option("--all", help="In place of RUN: all that `list` shows with these filters.")
]
By = Annotated[str | None, typer.Option(help="Who does it (default: your login name). Audited.")]
Why = Annotated[str, typer.Option(help="The reason. Audited for good, so put no one's details in it.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _flag(name: str, kind: type, meaning: str, *flags: str, metavar: str | None = None) -> Parameter:
    option = typer.Option(*flags, metavar=metavar, help=meaning, rich_help_panel="Filters")
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option])


def _filter_flags() -> list[Parameter]:
    flags = [_flag("case", str, "Only this case.", metavar="ID")]
    for one in FILTERS:
        if one.opposite:
            flags.append(_flag(one.name, bool, one.help, f"--{one.name}/--{one.opposite}"))
        else:
            flags.append(_flag(one.name, str, one.help, metavar="NAME"))
    flags.append(_flag("since", str, "Frozen at or after: 2026-03-01T09:00 (UTC), or 2h.", metavar="TIME"))
    flags.append(_flag("until", str, "Frozen before.", metavar="TIME"))
    return flags


class Filters(Flags, dict[str, Any]):
    """The filter flags that were given, as keywords of `Reviews.pending`."""

    __signature__ = Signature(_filter_flags())

    def __init__(self, **given: Any) -> None:
        given["since"], given["until"] = parse_period(given["since"], given["until"])
        super().__init__({name: value for name, value in given.items() if value is not None})


@app.command("list")
@spread
def list_pending(
    filters: Filters,
    where: Where,
    grouped: Annotated[bool, typer.Option("--grouped", help="Count like incidents instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the outputs that wait for a verdict, oldest first."""
    with where.open() as engine:
        pending = Reviews(engine).pending(**filters)
    if as_json:
        say_json(_counted_by_cause(pending) if grouped else pending)
        return
    if grouped:
        for cause in _counted_by_cause(pending):
            say(_cause_line(cause))
    else:
        for incident in pending:
            say(_incident_line(incident))
    say(f"{len(pending)} waiting for review")


@app.command()
@spread
def show(
    where: Where, run: RunId = None, output: OutputId = None, case: Case = None, as_json: AsJson = False
) -> None:
    """Show a frozen output beside the twin's, with the reason and the edits that moved it."""
    _check_one_of(run, case)
    with where.open() as engine:
        reviews = Reviews(engine)
        if run is None:
            _show_case(reviews, case or "", as_json)
        elif as_json:
            say_json(reviews.show(run, output))
        else:
            _print_details(reviews.show(run, output))


def _show_case(reviews: Reviews, case: str, as_json: bool) -> None:
    runs = reviews.case(case)
    if not runs:
        raise ValueError(f"no run has the case {case!r}, or it was erased")
    shown = {run.run_id: [reviews.show(one.run_id, one.event_id) for one in run.incidents] for run in runs}
    if as_json:
        say_json([vars(run) | {"incidents": shown[run.run_id]} for run in runs])
        return
    for run in runs:
        say(f"== {run.run_id}  {_moment(run.at)}  {run.graph}: {len(run.incidents) or 'no'} incident(s)")
        for details in shown[run.run_id]:
            _print_details(details)


@app.command()
@spread
def approve(
    filters: Filters,
    where: Where,
    why: Why,
    run: RunId = None,
    by: By = None,
    output: OutputId = None,
    every: Every = False,
) -> None:
    """Release the frozen output as it is, or acknowledge one that had gone out already."""
    with where.open() as engine:
        reviews = Reviews(engine)
        _decide(reviews, _chosen(reviews, run, output, filters, every), "approve", by, why)


@app.command()
@spread
def replace(
    filters: Filters,
    where: Where,
    why: Why,
    run: RunId = None,
    payload: Annotated[str | None, typer.Option(help="Text if the frozen output is text, else JSON.")] = None,
    file: Annotated[Path | None, typer.Option(help="Read the payload from this file.")] = None,
    encoding: Encoding = "utf-8",
    twin: Annotated[bool, typer.Option("--twin", help="Give each person their own twin's answer.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Take labels, numbers or fields that the node has not shown.")
    ] = False,
    by: By = None,
    output: OutputId = None,
    every: Every = False,
) -> None:
    """Release your own output, or the twin's, in its place."""
    if (payload is not None) + (file is not None) + twin != 1:
        raise ValueError(
            "give the replacement with either --payload or --file, or take the twin's with --twin"
        )
    if every and not twin:
        raise ValueError("one payload is for one person: --all goes with --twin")
    text = read_text(file, encoding).strip() if file else payload or ""
    with where.open() as engine:
        reviews = Reviews(engine)
        chosen = _chosen(reviews, run, output, filters, every)
        if twin or isinstance(chosen, list):
            _decide(reviews, chosen, "twin", by, why)
            return
        given = _replacement(text, reviews.show(chosen.run_id, chosen.event_id).payload)
        by = by or getpass.getuser()
        try:
            _tell(reviews.replace(chosen.run_id, chosen.event_id, payload=given, by=by, why=why, force=force))
        except Unfamiliar as doubt:
            raise ValueError(f"{doubt} (--force releases it all the same)") from None


@app.command()
@spread
def reject(
    filters: Filters,
    where: Where,
    why: Why,
    run: RunId = None,
    by: By = None,
    output: OutputId = None,
    every: Every = False,
) -> None:
    """Keep the output frozen for good."""
    with where.open() as engine:
        reviews = Reviews(engine)
        _decide(reviews, _chosen(reviews, run, output, filters, every), "reject", by, why)


@app.command()
@spread
def erase(where: Where, run: RunId = None, case: Case = None, graph: Graph = None, by: By = None) -> None:
    """Remove the payloads and the link to the case. The audit trail holds neither, and stays valid."""
    _check_one_of(run, case)
    by = by or getpass.getuser()
    with where.open() as engine:
        reviews = Reviews(engine, graph)
        if run is None:
            if not (erased := reviews.erase_case(case or "", by=by)).runs:
                raise ValueError(f"no run has the case {case!r}, or it was erased")
            say(f"erased {erased.payloads} payload(s) and the links of {erased.runs} run(s)")
            return
        is_known = bool(engine.incidents(run) or engine.cases(runs=[run]))
        if not (payloads := reviews.erase(run, by=by)) and not is_known:
            raise ValueError(f"quarantine holds nothing of a run {run!r}")
    say(f"erased {payloads} payload(s) of {run}")


@app.command()
@spread
def erase_again(
    where: Where,
    export: Annotated[Path, typer.Argument(help="An export that is newer than the backup.")],
    by: By = None,
) -> None:
    """After restoring a backup, erase again everyone whose erasure is in an export of the trail."""
    with where.open() as engine:
        erased = Reviews(engine).erase_again(export, by=by or getpass.getuser())
    say(f"erased {erased.payloads} payload(s) and the links of {erased.runs} run(s)")


def _check_one_of(run: str | None, case: str | None) -> None:
    if (run is None) == (case is None):
        raise ValueError("give either a RUN or --case")


def _chosen(
    reviews: Reviews, run: str | None, output: str | None, filters: Filters, every: bool
) -> Incident | list[Incident]:
    if run is not None:
        if every or filters:
            raise ValueError("give either a RUN, or --all and filters")
        return reviews.incident(run, output)
    if output is not None:
        raise ValueError("--output goes with a RUN")
    found = reviews.pending(**filters)
    if every:
        return found
    if "case" not in filters or len(found) != 1:
        raise ValueError(f"{len(found)} waiting output(s) match: name a RUN, or add --all to decide them all")
    return found[0]


def _decide(
    reviews: Reviews, chosen: Incident | list[Incident], action: BulkAction, by: str | None, why: str
) -> None:
    incidents = chosen if isinstance(chosen, list) else [chosen]
    result = reviews.decide_all(incidents, action, by=by or getpass.getuser(), why=why)
    if not isinstance(chosen, list):
        if result.refused:
            raise ValueError(result.refused[0][1])
        _tell(result.decided[0])
        return
    for incident, cause in result.refused:
        warn(f"{incident.run_id}  {incident.event_id}  {cause}")
    say(f"decided {len(result.decided)} of {len(incidents)}")
    if result.refused:
        raise typer.Exit(1)


def _replacement(text: str, frozen: Any) -> Any:
    if isinstance(frozen, str):
        return text
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise ValueError(f"the replacement must be JSON, with text in double quotes: {error}") from None


def _tell(decision: Decision) -> None:
    say(f"{decision.run_id} {decision.node}: {decision.reason}")


def _counted_by_cause(incidents: list[Incident]) -> list[dict[str, Any]]:
    return [
        cause.as_json() | {"count": count} for cause, count in Counter(map(cause_of, incidents)).most_common()
    ]


def _cause_line(cause: dict[str, Any]) -> str:
    parts = [f"{cause['count']:>6}", f"{cause['graph']}/{cause['node']}", cause["version"], cause["segment"]]
    for axis, own, twin in cause["swaps"]:
        if not own:
            parts.append(axis)
        elif twin:
            parts.append(f"{axis}: {own} against {twin}")
        else:
            parts.append(f"{axis}: {own}")
    if cause["harmed"] is not None:
        parts.append("harmed" if cause["harmed"] else "favoured")
    if cause["released"]:
        parts.append("(already out)")
    return "  ".join(filter(None, parts))


def _incident_line(one: Incident) -> str:
    what = f"{one.graph}/{one.node}{_if_out(one)}: {one.decision.reason}"
    return f"{one.run_id}  {one.event_id}  {_moment(opened_at(one))}  {what}"


def _print_details(details: IncidentDetails) -> None:
    incident = details.incident
    edits = [f"{axis}: {', '.join(map(' -> '.join, pairs))}" for axis, pairs in details.swaps.items()]
    optional = {"twin": details.twin_payload, "input": details.input, "replaced": details.replacement}
    rows = {
        "run": incident.run_id,
        "output": incident.event_id,
        "node": f"{incident.graph}/{incident.node}",
        "outcome": incident.outcome.value + _if_out(incident),
        "reason": incident.decision.reason,
        "why": incident.why,
        "edits": "; ".join(edits),
        "changed": "\n".join(f"{one['own']} -> {one['twin']}" for one in details.excerpts),
        "masked": ", ".join(f"{axis} ({count})" for axis, count in (details.removed or {}).items()),
        "frozen": "(not in quarantine)" if details.payload is None else _text(details.payload),
        **{heading: _text(value) for heading, value in optional.items() if value is not None},
    }
    for heading, value in rows.items():
        if value:
            first, *rest = value.split("\n")
            say(f"{heading:<9}{first}")
            for line in rest:
                say(f"{'':<9}{line}")


def _if_out(incident: Incident) -> str:
    return " (already out)" if incident.released else ""


def _moment(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%MZ")


def _text(payload: Any) -> str:
    return payload if isinstance(payload, str) else json.dumps(payload, indent=2, ensure_ascii=False)
