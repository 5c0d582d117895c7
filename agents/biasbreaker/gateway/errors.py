"""A request that the gateway answers itself, with an error."""

from typing import Any

from biasbreaker.gateway.formats import WireFormat
from biasbreaker.gateway.http import HttpReply, error_reply


class Refused(Exception):
    """The message is shown to the caller. It holds no URL and no header, since either can hold a key."""

    def __init__(self, status: int, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self._status, self._code, self._details = status, code, details

    def reply(self, wire: WireFormat) -> HttpReply:
        return error_reply(wire, self._status, self._code, str(self), **self._details)
