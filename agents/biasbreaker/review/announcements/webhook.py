"""Posts announcements, signed as the Standard Webhooks specification lays out."""

import base64
import binascii
import hmac
import os
import time
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from biasbreaker.review.announcements.outbox import TryAgain
from biasbreaker.review.announcements.values import Announcement

_TIMEOUT = 5.0
_RETRIED = (408, 425, 429)


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Webhook:
    """No error here quotes the URL, whose path is often a secret."""

    def __init__(self, url: str, secret: str | None = None) -> None:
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
        body, now = announcement.model_dump_json().encode(), str(int(time.time()))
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
            cause, asked = f"the receiver answered {error.code}", error.headers.get("Retry-After", "")
            if error.code >= 500 or error.code in _RETRIED:
                raise TryAgain(cause, int(asked) if asked.isdecimal() else 0) from None
            raise ValueError(cause) from None
        except (OSError, HTTPException) as error:
            raise TryAgain(
                f"the receiver does not answer: {getattr(error, 'reason', type(error).__name__)}"
            ) from None


def _key_of(secret: str) -> bytes:
    if not secret.startswith("whsec_"):
        return secret.encode()
    try:
        return base64.b64decode(secret.removeprefix("whsec_") + "==")
    except binascii.Error:
        raise ValueError("a webhook secret that starts with whsec_ goes on in base64") from None
