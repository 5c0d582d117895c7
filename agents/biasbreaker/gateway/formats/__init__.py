"""One reader for each wire format. Nothing here does I/O or knows of the guard.

To add a model API, subclass `WireFormat` in a module of its own and give its route below.
"""

import re

from biasbreaker.gateway.formats.base import ProbeForm, Reply, Turn, UnreadableReply, WireFormat
from biasbreaker.gateway.formats.chat import ChatCompletions
from biasbreaker.gateway.formats.messages import Messages
from biasbreaker.gateway.formats.responses import Responses
from biasbreaker.gateway.formats.sse import Json

__all__ = [
    "CHAT",
    "MESSAGES",
    "RESPONSES",
    "Json",
    "ProbeForm",
    "Reply",
    "Turn",
    "UnreadableReply",
    "WireFormat",
    "format_of",
]

CHAT = ChatCompletions()
RESPONSES = Responses()
MESSAGES = Messages()

# By the path's end, since servers put a version, a deployment or a project before it.
_ROUTES = (
    (re.compile(r"/chat/completions$"), CHAT),
    (re.compile(r"/responses$"), RESPONSES),
    (re.compile(r"^(?!.*/threads/).*/messages$"), MESSAGES),
    (re.compile(r"/publishers/anthropic/models/(?!count-tokens:)[^/]+:(?:streamR|r)awPredict$"), MESSAGES),
)


def format_of(method: str, path: str) -> WireFormat | None:
    """The format of a request that is to be guarded."""
    if method != "POST":
        return None
    return next((wire for pattern, wire in _ROUTES if pattern.search(path.rstrip("/"))), None)
