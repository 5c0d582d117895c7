"""Which requests are guarded, which generate nothing, and which generate what the guard cannot read."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from biasbreaker.gateway.formats import CHAT, MESSAGES, RESPONSES, WireFormat
from biasbreaker.gateway.http import HttpReply, error_reply

# By the path's end, since servers put a version, a deployment or a project before it.
_GUARDED = (
    (re.compile(r"/chat/completions$"), CHAT),
    (re.compile(r"/responses$"), RESPONSES),
    (re.compile(r"^(?!.*/threads/).*/messages$"), MESSAGES),
)
_GENERATES_NOTHING = re.compile(
    r"/(?:embeddings|moderations|tokenize|detokenize|messages/count_tokens|responses/input_tokens"
    r"|files|uploads(?:/[^/]+/(?:parts|complete))?|[^/]+/cancel"
    r"|conversations(?:/[^/]+(?:/items)?)?|vector_stores(?:/[^/]+(?:/(?:search|file_batches))?)?)$"
)


def format_of(method: str, path: str) -> WireFormat | None:
    """The format of a request that is to be guarded."""
    if method != "POST":
        return None
    return next((wire for pattern, wire in _GUARDED if pattern.search(path.rstrip("/"))), None)


class UnguardedRoutes:
    """Decides on the requests that are not guarded. A route that is not known is taken to generate."""

    def __init__(self, allowed: Collection[str], *, is_shadow: bool) -> None:
        """`completions` allows `/v1/completions`, and `images/*` all under `/v1/images`."""
        self._patterns = ["*"] if is_shadow else [f"*/{route.strip('/')}" for route in allowed]

    def refusal(self, wire: WireFormat, method: str, path: str, what: str = "") -> HttpReply | None:
        """None for a request that may pass."""
        path = path.rstrip("/")
        if method in ("GET", "HEAD", "OPTIONS", "DELETE") or _GENERATES_NOTHING.search(path):
            return None
        if any(fnmatchcase(path, pattern) for pattern in self._patterns):
            return None
        message = f"{what or path} may generate output that cannot be guarded"
        remedy = f"add {path.removeprefix('/v1').strip('/')!r} to allow_routes to let it pass unchecked"
        return error_reply(wire, 403, "unguarded_route", f"{message}; {remedy}")
