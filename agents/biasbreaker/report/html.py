"""The report as one HTML file, with no script, that loads nothing."""

from functools import cache
from importlib.metadata import version

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from biasbreaker.escaping import inert
from biasbreaker.report import charts, commands, gaps, people, words
from biasbreaker.report.model import Report

MOST_BYTES = 4_500_000
_MOST_GRAPHS = 16
_MOST_ROWS = 64


def _as_text(value: object) -> object:
    """Escaping stops markup; this stops direction marks and the like from rearranging what is read."""
    return inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def templates(package: str) -> Environment:
    """The templates in that package's folder, and the report's, which show users' text as text."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("biasbreaker.report")]),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["n"] = "{:,}".format
    return environment


@cache
def _template() -> Template:
    environment = templates("biasbreaker.report")
    environment.globals |= {
        "words": words,
        "charts": charts,
        "say": gaps,
        "commands": commands,
        "uneven": people.uneven,
        "release": version("biasbreaker"),
    }
    environment.filters["places"] = lambda value, places=3: f"{value:.{places}f}"
    return environment.get_template("report.html")


def to_html(report: Report) -> bytes:
    """Every list says how much of it is left out, and they all shrink until the page fits."""
    most = {"graphs": _MOST_GRAPHS, "rows": _MOST_ROWS, "incidents": min(len(report.incidents), 1_000)}
    while True:
        page = _template().render(report=report, most=most, links=_Links(report, most)).encode()
        if len(page) <= MOST_BYTES or not any(most.values()):
            return page
        most = {name: count // 2 for name, count in most.items()}


class _Links:
    """The places on the page that a number can link to. They are numbered, so no name enters an address."""

    def __init__(self, report: Report, most: dict[str, int]) -> None:
        self.kinds = report.incident_kinds[: most["rows"]]
        places = {(kind.graph, kind.node, kind.kind, kind.axis): at for at, kind in enumerate(self.kinds)}
        self.incidents = [
            (number, places[key], one)
            for number, one in enumerate(report.incidents[: most["incidents"]])
            if (key := (one.graph, one.node, one.kind, one.axis)) in places
        ]
        """Each incident that is shown, with its number and its kind's."""
        self.runs = {one.run_id: f"#incident-{number}" for number, _, one in reversed(self.incidents)}

    def kind(self, graph: str, node: str | None = None, *causes: str, axis: str | None = None) -> str:
        """The first kind of incident that matches everything given."""
        for at, kind in enumerate(self.kinds):
            matches = node in (None, kind.node) and axis in (None, kind.axis)
            if kind.graph == graph and matches and (not causes or kind.kind in causes):
                return f"#kind-{at}"
        return "#incidents"
