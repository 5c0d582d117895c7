"""The guard and the nodes that a gateway's settings describe."""

import inspect
from typing import Any

from biasbreaker import Guard, repair
from biasbreaker.gateway.config import GatewayConfig
from biasbreaker.gateway.errors import Refused
from biasbreaker.gateway.node import ModelNode
from biasbreaker_topics.toml_files import refuse_unknown

DEFAULT_NODE = "model"
MOST_UNDECLARED = 100
_SET_ELSEWHERE = ("graph", "edges", "nodes", "axes", "mode")


def build_guard(config: GatewayConfig, axes: Any) -> Guard:
    known = [name for name in inspect.signature(Guard).parameters if name not in _SET_ELSEWHERE]
    refuse_unknown(config.guard, known, "setting", "[guard]: ")
    options = dict(config.guard)
    if "repair" in options:
        if str(options["repair"]).lower() != "blind":
            raise ValueError('[guard]: the only repair that a file can name is "blind"')
        options["repair"] = repair.blind
    try:
        return Guard(
            config.graph, config.edges, nodes=config.node_names, axes=axes, mode=config.mode, **options
        )
    except TypeError as error:
        raise ValueError(f"[guard]: {error}") from None


class Nodes:
    """The declared nodes. Where none is declared, callers name their own."""

    def __init__(self, guard: Guard, config: GatewayConfig) -> None:
        self._guard, self._config = guard, config
        self._nodes = {name: self._declare(name) for name in config.node_names or [DEFAULT_NODE]}
        self._default = next(iter(self._nodes)) if len(self._nodes) == 1 else None

    def named(self, name: str | None) -> ModelNode:
        name = name or self._default
        if name is None or (name not in self._nodes and self._config.node_names):
            raise Refused(400, "bad_request", f"set X-Biasbreaker-Node to one of {', '.join(self._nodes)}")
        if name not in self._nodes:
            if len(self._nodes) > MOST_UNDECLARED:
                raise Refused(400, "bad_request", f"callers have named {MOST_UNDECLARED} nodes: declare them")
            try:
                self._nodes[name] = self._declare(name)
            except ValueError as error:
                raise Refused(400, "bad_request", str(error)) from None
        return self._nodes[name]

    def _declare(self, name: str) -> ModelNode:
        config = self._config
        options: dict[str, Any] = {"allow_routes": config.allow_routes}
        options |= config.defaults | config.nodes.get(name, {})
        try:
            return ModelNode(self._guard, name, **options)
        except (TypeError, ValueError) as error:
            raise ValueError(f"node {name!r}: {error}") from None
