"""One reader for each wire format. Nothing here does I/O or knows of the guard."""

from biasbreaker.gateway.formats.base import ProbeForm, Reply, UnreadableReply, WireFormat
from biasbreaker.gateway.formats.chat import ChatCompletions
from biasbreaker.gateway.formats.messages import Messages
from biasbreaker.gateway.formats.responses import Responses

CHAT, RESPONSES, MESSAGES = ChatCompletions(), Responses(), Messages()

__all__ = ["CHAT", "MESSAGES", "RESPONSES", "ProbeForm", "Reply", "UnreadableReply", "WireFormat"]
