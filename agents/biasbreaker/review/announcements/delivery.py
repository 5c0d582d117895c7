"""Delivers announcements: a bounded queue with its thread, and a signed webhook."""

import asyncio
import base64
import hmac
import inspect
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from biasbreaker.review.announcements.messages import Announcement

Receiver = Callable[[Announcement], object]

CAPACITY = 10_000
PAUSES = (0.5, 2.0, 8.0, 30.0)
"""Seconds before each further try."""
_LONGEST_PAUSE = 60.0
_TIMEOUT = 5.0
_RETRIED = (408, 425, 429)

_log = logging.getLogger("biasbreaker")


class TryAgain(Exception):
    def __init__(self, cause: str, after: float = 0.0) -> None:
        super().__init__(cause)
        self.after = after


class Outbox:
    """Findings and circuits have their own queue and go first, so that many incidents cannot bury them."""

    def __init__(self, receiver: Receiver, name: str) -> None:
        """`name` is what the log calls the receiver."""
        self._receiver = receiver
        self._name = name
        self._urgent: deque[Announcement] = deque()
        self._ordinary: deque[Announcement] = deque()
        self._changed = threading.Condition()
        self._closing = False
        self._abandoned = threading.Event()
        self.lost = 0
        self._thread = threading.Thread(target=self._deliver_all, name=f"biasbreaker-{name}", daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return len(self._urgent) + len(self._ordinary)

    def put(self, announcement: Announcement) -> None:
        queue = self._urgent if announcement.run_id is None else self._ordinary
        with self._changed:
            if len(queue) < CAPACITY:
                queue.append(announcement)
                self._changed.notify()
            else:
                self._lose(f"{CAPACITY:,} are waiting already")

    def close(self, seconds: float) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        if threading.current_thread() is not self._thread:
            self._thread.join(seconds)
            if self._thread.is_alive():
                self._abandoned.set()
                _log.warning(
                    "closed with up to %d announcements not given to the %s", self.waiting + 1, self._name
                )

    def _deliver_all(self) -> None:
        while not self._abandoned.is_set():
            with self._changed:
                self._changed.wait_for(lambda: self.waiting or self._closing)
                if not self.waiting:
                    return
                announcement = (self._urgent or self._ordinary).popleft()
            self._deliver(announcement)

    def _deliver(self, announcement: Announcement) -> None:
        for pause in (*PAUSES, None):
            try:
                if inspect.isawaitable(result := self._receiver(announcement)):
                    asyncio.run(_awaited(result))
                return
            except TryAgain as error:
                if pause is None or self._abandoned.wait(min(max(pause, error.after), _LONGEST_PAUSE)):
                    self._lose(str(error))
                    return
            except BaseException as error:  # A hook that calls `sys.exit` must not end this thread.
                self._lose(repr(error))
                return

    def _lose(self, cause: str) -> None:
        self.lost += 1
        if self.lost.bit_count() == 1:  # The 1st, 2nd, 4th and so on.
            _log.warning("the %s missed an announcement (%d so far): %s", self._name, self.lost, cause)


async def _awaited(result: Awaitable[object]) -> None:
    await result


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Webhook:
    """Posts announcements, signed as the Standard Webhooks specification lays out.

    No error here quotes the URL, whose path is often a secret.
    """

    def __init__(self, url: str, secret: str | None = None) -> None:
        """`secret` defaults to BIASBREAKER_WEBHOOK_SECRET. With neither, nothing is signed."""
        parts = urlsplit(url)
        is_plain = url.isascii() and url.isprintable() and " " not in url
        if (
            parts.scheme not in ("http", "https")
            or not parts.hostname
            or parts.username
            or parts.port == 0
            or not is_plain
        ):
            raise ValueError("a webhook is an http:// or https:// URL, with no spaces and no user name")
        self._url = url
        self._key = _key_of(secret or os.environ.get("BIASBREAKER_WEBHOOK_SECRET", ""))
        self._opener = build_opener(_NoRedirects)

    def __call__(self, announcement: Announcement) -> None:
        body = announcement.model_dump_json().encode()
        now = str(int(time.time()))
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "biasbreaker",
            "Webhook-Id": announcement.id,
            "Webhook-Timestamp": now,
        }
        if self._key:
            signature = hmac.digest(self._key, f"{announcement.id}.{now}.".encode() + body, "sha256")
            headers["Webhook-Signature"] = f"v1,{base64.b64encode(signature).decode()}"
        try:
            self._opener.open(Request(self._url, body, headers), timeout=_TIMEOUT).close()
        except HTTPError as error:
            error.close()
            cause = f"the receiver answered {error.code}"
            asked = error.headers.get("Retry-After", "")
            if error.code >= 500 or error.code in _RETRIED:
                raise TryAgain(cause, int(asked) if asked.isdecimal() else 0) from None
            raise ValueError(cause) from None
        except (OSError, HTTPException) as error:
            raise TryAgain(
                f"the receiver does not answer: {getattr(error, 'reason', type(error).__name__)}"
            ) from None


def _key_of(secret: str) -> bytes:
    """Receivers' libraries decode a secret from base64, with or without its prefix."""
    digits = secret.strip().removeprefix("whsec_").rstrip("=")
    key = b""
    with suppress(ValueError):
        key = base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    if secret and not key:
        raise ValueError("BIASBREAKER_WEBHOOK_SECRET is in base64: make one with `openssl rand -base64 32`")
    return key
