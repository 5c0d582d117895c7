"""The figures behind the report's bar charts, and the layout of its diagram of a graph."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from biasbreaker.escaping import inert
from biasbreaker.report.model import AxisEffects, Graph, GroupGap, Node
from biasbreaker_streams.detect.betting import BAND

# The bars, which the page draws in HTML so that their text never shrinks.


class EffectBar(NamedTuple):
    node: str
    size: float
    own: float
    """The part of `size` that arose at the node."""
    origin: str | None
    """None where the effect is within noise."""


def top(values: Iterable[float]) -> float:
    """The end of a scale: the next twentieth above every value."""
    return ceil(max(0.05, *values, 0.0) * 20) / 20


def width(value: float, end: float = 1.0) -> str:
    return f"{100 * min(1.0, max(0.0, value / end)):.1f}%"


def short(name: str, length: int) -> str:
    """Cut in the middle, because long names often differ only in how they end."""
    shown = inert(name)
    return shown if len(shown) <= length else f"{shown[: length // 2]}…{shown[-((length - 1) // 2) :]}"


def clear_effects(graph: Graph) -> list[AxisEffects]:
    """Those worth a chart: somewhere they are beyond noise, and beyond the size that findings ignore."""
    return [one for one in graph.effects if any(node.total > max(BAND, 2 * node.error) for node in one.nodes)]


def effect_bars(graph: Graph, effects: AxisEffects, gaps: Iterable[GroupGap]) -> list[EffectBar]:
    """Where the report gives a node's gap, the chart takes that figure and not an estimate of its own."""
    subject = graph.name, effects.axis, {*effects.groups}
    given = {
        (g.node, g.field): g.size for g in gaps if g.current and (g.graph, g.axis, {*g.groups}) == subject
    }
    bars = []
    for effect in effects.nodes:
        size = given.get((effect.node, effect.field)) or effect.total
        own = min(1.0, max(0.0, effect.local / effect.total)) if effect.total else 0.0
        bars.append(
            EffectBar(effect.node, size, size * own, effect.origin if size > 2 * effect.error else None)
        )
    return bars


# The diagram. Its points are worked out as (along, beside): with the flow, and at right angles to it.


MOST_NODES = 36
BOX_HEIGHT = 92
_NARROW_BOX = 168
_WIDE_BOX = 216
_SHORT_NAME = 14
_PAGE_WIDTH = 1_130
_GAP_ACROSS = 52
_GAP_DOWN = 40
_MOST_EDGES = 150
_LANES = 6
_LANE_WIDTH = 12
_PAD = 8
_APART = 24

XY = tuple[float, float]


@dataclass(frozen=True)
class Diagram:
    width: float
    height: float
    box_width: int
    boxes: list[tuple[Node, float, float]]
    arrows: list[tuple[str, float | None, float, float]]
    """A path, the gain across it, and where to write that."""
    left_out: int


def lay_out(graph: Graph, *, narrow: bool = False) -> Diagram:
    """Left to right, or top to bottom when that is too long or the page is `narrow`.

    A large graph keeps its most biased nodes.
    """
    ranked = sorted(graph.nodes, key=lambda node: (-node.biased, -node.magnitude, -(node.weight or 0)))
    kept = {node.name for node in ranked[:MOST_NODES]}
    nodes = [node for node in graph.nodes if node.name in kept]
    edges = [edge for edge in graph.edges if kept.issuperset(edge)]
    layers: dict[str, int] = {}
    for node in nodes:
        layers[node.name] = max(
            (layers[a] + 1 for a, b in edges if b == node.name and a in layers), default=0
        )
    detours = [(a, b) for a, b in edges[:_MOST_EDGES] if abs(layers[b] - layers[a]) != 1]
    box_width = _WIDE_BOX if any(len(node.name) > _SHORT_NAME for node in nodes) else _NARROW_BOX
    grid = _Grid(layers, min(_LANES, len(detours)), box_width, narrow)
    gains = {
        (gain.source, gain.target): gain.gain for spread in clear_effects(graph)[:1] for gain in spread.gains
    }
    arrows = []
    for edge in edges[:_MOST_EDGES]:
        points = grid.detour(*edge, detours.index(edge) % _LANES) if edge in detours else grid.curve(*edge)
        first, *rest = ("{:.0f} {:.0f}".format(*grid.turned(*point)) for point in points)
        (a1, b1), (a2, b2) = points[len(points) // 2 - 1 :][:2]
        path = f"M{first}{'L' if edge in detours else 'C'}{' '.join(rest)}"
        arrows.append((path, gains.get(edge), *grid.turned((a1 + a2) / 2, (b1 + b2) / 2)))
    boxes = [(node, *grid.turned(*grid.corners[node.name])) for node in nodes]
    left_out = len(graph.nodes) - len(nodes) + len(edges[_MOST_EDGES:])
    return Diagram(*grid.turned(*grid.extent), box_width, boxes, arrows, left_out)


class _Grid:
    def __init__(self, layers: dict[str, int], lanes: int, box_width: int, narrow: bool) -> None:
        sizes = Counter(layers.values())
        filled: Counter[int] = Counter()
        self._across = len(sizes) * (box_width + _GAP_ACROSS) <= _PAGE_WIDTH and not narrow
        self._length, self._breadth = self.turned(box_width, BOX_HEIGHT)
        self._gap = _GAP_ACROSS if self._across else _GAP_DOWN
        margin = _PAD + self._gap / 2 * bool(lanes)
        widest = max(sizes.values(), default=1)
        self.corners: dict[str, XY] = {}
        for name, layer in layers.items():
            row = filled[layer] + (widest - sizes[layer]) / 2
            self.corners[name] = (
                margin + layer * (self._length + self._gap),
                _PAD + row * (self._breadth + _APART),
            )
            filled[layer] += 1
        self._side = _PAD + widest * (self._breadth + _APART) - _APART
        along = 2 * margin + len(sizes) * (self._length + self._gap) - self._gap
        self.extent = along, self._side + _PAD + (lanes and lanes + 1) * _LANE_WIDTH

    def turned(self, along: float, beside: float) -> XY:
        return (along, beside) if self._across else (beside, along)

    def curve(self, source: str, target: str) -> list[XY]:
        """Between neighbouring layers. An edge that goes back keeps clear of the one that comes forward."""
        a1, b1 = self.corners[source]
        a2, b2 = self.corners[target]
        if a1 < a2:
            a1 += self._length
            offset = self._breadth * 0.5
        else:
            a2 += self._length
            offset = self._breadth * 0.2
        b1 += offset
        b2 += offset
        return [(a1, b1), ((a1 + a2) / 2, b1), ((a1 + a2) / 2, b2), (a2, b2)]

    def detour(self, source: str, target: str, lane: int) -> list[XY]:
        """Out between the layers and along the side: a line behind a box would look like that box's own."""
        a1, b1 = self.corners[source]
        a2, b2 = self.corners[target]
        stub = 14 + 3 * lane
        side = self._side + (lane + 2) * _LANE_WIDTH
        offset = self._breadth * (0.9 - 0.06 * lane)
        a1 += self._length
        b1 += offset
        b2 += offset
        return [(a1, b1), (a1 + stub, b1), (a1 + stub, side), (a2 - stub, side), (a2 - stub, b2), (a2, b2)]
