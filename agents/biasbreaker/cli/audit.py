"""`biasbreaker audit`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from biasbreaker import output
from biasbreaker.audit import Selection, read_lines
from biasbreaker.cli.options import Where, spread
from biasbreaker.cli.trail import Case, File, Out, Period, Runs, WithText, case_links, trail_of
from biasbreaker.escaping import inert
from biasbreaker.report.commands import engine_flags
from biasbreaker.report.explain import explain as explain_run
from biasbreaker.report.source import VerifiedRecords
from biasbreaker.report.words import counted, selected
from biasbreaker_streams.audit.replay import Replay
from biasbreaker_streams.audit.replay import replay as replay_lines
from biasbreaker_streams.audit.verify import Verification, Verifier
from biasbreaker_streams.audit.verify import verify as verify_lines
from biasbreaker_streams.audit.what_if import Prospect, what_if
from biasbreaker_topics.settings import load_policy

app = typer.Typer(help="Export, verify, replay and explain the audit trail.", no_args_is_help=True)

_LISTED = 20
_NEEDS_KEY = "NOT VERIFIED: the trail is keyed. Set BIASBREAKER_AUDIT_KEY."
_ENDS_UNDER_OTHER_KEY = (
    "It ends under an earlier key, whose holder could have rewritten it. Export again under the current key."
)
_PROSPECTS = {
    ("passed", "frozen"): "Passed, and would be frozen",
    ("frozen", "passed"): "Frozen, and would pass",
    ("passed", "unknown"): "Passed, and cannot be judged",
    ("frozen", "unknown"): "Frozen, and cannot be judged",
    ("frozen", "frozen"): "Frozen either way",
    ("passed", "passed"): "Passed either way",
}

All = Annotated[bool, typer.Option("--all", help=f"List every run, not the first {_LISTED} of each kind.")]


@app.command()
@spread
def export(
    out: Out = None,
    runs: Runs = None,
    case: Case = None,
    with_text: WithText = False,
    *,
    period: Period,
    where: Where,
) -> None:
    """Write the trail, or whole runs of it, as JSON Lines that can be verified anywhere."""
    selection = period.selection([*(runs or ()), *(link.run_id for link in case_links(where, case))])
    verifier = Verifier(where.settings().audit_secret, bare=False)

    def verified(lines: Iterable[bytes]) -> Iterator[bytes]:
        for number, line in enumerate(lines, 1):
            verifier.read(number, line)
            yield line + b"\n"

    with trail_of(None, where, selection, with_text=with_text) as lines:
        output.write(out, verified(lines))
    result = verifier.finish()
    if result.fault:
        output.warn(f"Exported as it is, but the trail is damaged at {result.fault}", "red")
        raise typer.Exit(1)
    held = counted(result.sealed_runs + len(result.open_runs), "run")
    to = f" to {out}" if out else ""
    output.warn(f"Exported {counted(result.records, 'record')} of {held}{to}.", style="")
    if result.needs_key:
        output.warn(
            "The trail is keyed and no key is set, so this export will verify only with --bare.", style=""
        )


@app.command()
@spread
def verify(
    file: File = None,
    bare: Annotated[bool, typer.Option("--bare", help="Accept a dump of the topic, with no header.")] = False,
    extends: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An earlier export, which this trail must continue.")
    ] = None,
    every: All = False,
    *,
    where: Where,
) -> None:
    """Check the hash chains. Exits 1 and names the first bad record."""
    settings = where.settings()
    earlier = verify_lines(read_lines(extends), settings.audit_secret, bare=bare) if extends else None
    if earlier and earlier.fault:
        raise ValueError(inert(f"{extends} does not verify itself: {earlier.fault}"))
    with trail_of(file, where) as lines:
        heads = earlier.heads if earlier else None
        result = verify_lines(lines, settings.audit_secret, bare=bare, extends=heads)
    _say_verification(result, every)
    if not result.ok:
        raise typer.Exit(1)
    if extends:
        output.say(f"It continues {extends}.")


@app.command()
@spread
def replay(
    file: File = None,
    policy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Ask what this TOML policy would have frozen.")
    ] = None,
    every: All = False,
    *,
    where: Where,
) -> None:
    """Recompute every decision from its records. Exits 1 on a difference."""
    settings = where.settings()
    other = load_policy(policy) if policy else None
    if other and not other.model_fields_set:
        raise ValueError(f"{policy} sets no policy field")
    with trail_of(file, where) as lines:
        checked = VerifiedRecords(lines, settings.audit_secret)
        if other:
            prospects = _Prospects(what_if(checked.lines(), other), every)
        else:
            replayed = replay_lines(checked.lines())
    # Only now, when the progress bar has gone.
    if other:
        prospects.say()
    else:
        _say_replay(replayed)
    _say_doubts(checked.result)
    if checked.result.fault or not (other or replayed.ok):
        raise typer.Exit(1)


@app.command()
@spread
def explain(
    run: Annotated[
        str | None, typer.Argument(help="The run's id, unless --case is given.", show_default=False)
    ] = None,
    file: File = None,
    case: Case = None,
    with_text: WithText = False,
    *,
    where: Where,
) -> None:
    """Tell why a run was stopped, or why it was not."""
    settings = where.settings()
    if case is None and run is not None:
        runs: tuple[str, ...] = (run,)
    elif case is not None and file is None:
        # With no run to name, the one argument is the export.
        file = Path(run) if run else None
        runs = tuple(link.run_id for link in case_links(where, case))
    else:
        raise ValueError("give either a run's id or --case")
    with trail_of(file, where, Selection(runs=runs), with_text=with_text, by_case=case is not None) as lines:
        checked = VerifiedRecords(lines, settings.audit_secret)
        told = explain_run(
            checked, *runs, with_text=with_text, engine=None if file else engine_flags(vars(where))
        )
    for line in told:
        output.say(line.text, line.style, indent=2 * line.depth)
    _say_doubts(checked.result)
    if not told:
        raise ValueError(f"no record names the run {runs[0]!r}")
    if checked.result.fault:
        raise typer.Exit(1)
    if checked.result.ok:
        output.say("These records verify.", "dim")


# What `verify` and `replay` found, in words.


def _say_verification(result: Verification, every: bool) -> None:
    if not result.ok:
        output.say(f"FAILED at {result.fault}" if result.fault else _NEEDS_KEY, "bold red")
        return
    runs = f"{counted(result.sealed_runs, 'sealed run')}, {len(result.open_runs):,} open"
    output.say(f"OK: {counted(result.records, 'record')}; {runs}.", "bold green")
    shown = result.open_runs if every else result.open_runs[:_LISTED]
    _say_list([f"open: {run_id}" for run_id in shown], len(result.open_runs))
    if result.header and result.header.selection:
        left_out = f"{counted(result.left_out, 'record')} left out on the exporter's word"
        output.say(f"It holds only {selected(result.header.selection)}, with {left_out}.")
    if result.expired:
        output.say(f"{counted(result.expired, 'older record')} had expired.")
    if not result.framed:
        output.say("No header and footer vouch for it, so records may be missing.")
    if not result.keyed:
        output.say("The chain is not keyed: it shows damage, but anyone could have rebuilt it.")
        return
    output.say("The chain is keyed: only a holder of the key could have rebuilt it.")
    if result.under_other_keys:
        output.say(f"Under an earlier key: {counted(result.under_other_keys, 'line')}.")
    if result.ends_under_other_key:
        output.say(_ENDS_UNDER_OTHER_KEY, "yellow")


def _say_doubts(result: Verification) -> None:
    """For a command whose main job is not to verify."""
    if result.fault:
        output.say(f"The trail does not verify, so do not rely on this: {result.fault}", "bold red")
    elif result.needs_key:
        output.say(_NEEDS_KEY, "yellow")


def _say_replay(result: Replay) -> None:
    done = f"Replayed {counted(result.decisions, 'decision')} of {counted(result.runs, 'run')}"
    among = f"{counted(result.repairs, 'repair')} and {counted(result.reviews, 'review')} among them"
    differing = result.differing_runs
    found = f"a DIFFERENCE in {counted(differing, 'run')}" if differing else "no difference"
    output.say(f"{done}, {among}: {found}.", "bold green" if result.ok else "bold red")
    for one in result.differences:
        values = f"recorded {one.recorded!r}, replayed {one.replayed!r}"
        output.say(f"line {one.line:,}, run {one.run_id}, {one.field}: {values}", indent=2)
    if differing > len(result.differences):
        output.say(f"and {differing - len(result.differences):,} more", indent=2)
    if result.unreplayed:
        lost = counted(result.unreplayed, "decision")
        output.say(f"Not replayed: {lost} after a difference, or of a run whose start is missing.")
    if result.rejects:
        output.say(f"Not replayed: {counted(result.rejects, 'rejected message')}, held only as a digest.")


class _Prospects:
    """What another policy would have done. It lists `every` run, or the first few that would change."""

    def __init__(self, found: Iterable[Prospect], every: bool) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._listed: dict[tuple[str, str], list[str]] = {kind: [] for kind in _PROSPECTS}
        for one in found:
            kind = one.was, one.would_be
            self._counts[kind] += 1
            if every or (one.was != one.would_be and self._counts[kind] <= _LISTED):
                where = f" at {one.node}" if one.node else ""
                why = f": {one.reason}" if one.reason else ""
                self._listed[kind].append(f"{one.run_id}{where}{why}")

    def say(self) -> None:
        was: Counter[str] = Counter()
        would_be: Counter[str] = Counter()
        for (before, after), count in self._counts.items():
            was[before] += count
            would_be[after] += count
        frozen = f"{would_be['frozen']:,} would have been frozen ({was['frozen']:,} were)"
        unknown = f"{would_be['unknown']:,} cannot be judged"
        output.say(f"Of {counted(was.total(), 'run')}, {frozen}, and {unknown}.", "bold")
        for kind, title in _PROSPECTS.items():
            output.say(f"{title}: {self._counts[kind]:,}", "bold")
            _say_list(self._listed[kind], self._counts[kind])


def _say_list(shown: list[str], total: int) -> None:
    for text in shown:
        output.say(text, indent=2)
    if 0 < len(shown) < total:
        output.say(f"and {total - len(shown):,} more, which --all lists", indent=2)
