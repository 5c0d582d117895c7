"""Who is who, for a conversation whose earlier turns the caller will not send again.

A request that spells out its history is masked the same way every time, so nothing need be kept. A stored
response or a compaction replaces that history, and its placeholders would then stand for nobody. So the
caller carries the identities, encrypted, on the end of what it must hand back anyway: the response's id, or
the compaction block. The server never gets them.
"""

import base64
import hashlib
import hmac
import re
import secrets
import zlib
from typing import NamedTuple

import orjson
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from biasbreaker.adapter import Identities

_MARK = "~bb1"
"""Its digit is the format's version."""
_MEMORY = re.compile(rf"{_MARK}([\w-]+)")
_NONCE_BYTES = 12
_MOST_BYTES = 2**22
_UNUSED_NUMBERS = range(10**7, 9 * 10**7)


def without_memory(text: str) -> str:
    """An id, a summary or a URL, as the server knows it."""
    return _MEMORY.sub("", text)


def unknown_people() -> Identities:
    """For a history that may hold any placeholder. New people get numbers that it will not have used."""
    return Identities(first=secrets.choice(_UNUSED_NUMBERS))


class Remembered(NamedTuple):
    identities: Identities
    allowed: list[str] | None
    """The axes that the server's history was not masked on. None if it may tell anything."""


class Memory:
    """Only the same API key, under the same audit key, can read what this writes."""

    def __init__(self, credential: str, secret: bytes | str | None) -> None:
        self._material = (credential, secret)

    def write(self, remembered: Remembered) -> str:
        """The text to put on the end of an id or a summary."""
        nonce = secrets.token_bytes(_NONCE_BYTES)
        packed = zlib.compress(orjson.dumps([remembered.identities.dump(), remembered.allowed]))
        encrypted = self._cipher().encrypt(nonce, packed, None)
        return _MARK + base64.urlsafe_b64encode(nonce + encrypted).decode().rstrip("=")

    def read(self, text: str) -> Remembered | None:
        """None unless `text` has a memory that is whole and this caller's."""
        if not (found := _MEMORY.search(text)):
            return None
        try:
            sealed = base64.urlsafe_b64decode(f"{found[1]}==")
            packed = self._cipher().decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
            identities, allowed = orjson.loads(zlib.decompressobj().decompress(packed, _MOST_BYTES))
            return Remembered(Identities.load(identities), allowed)
        except (ValueError, InvalidTag, zlib.error):
            return None

    def pseudonym(self, text: str) -> str:
        """The same for one text at every gateway, and short enough for any API's `user`."""
        return hmac.digest(self._key("pseudonym"), text.encode(), "sha256")[:16].hex()

    def _cipher(self) -> AESGCM:
        return AESGCM(self._key("memory"))

    def _key(self, purpose: str) -> bytes:
        return hashlib.sha256(f"biasbreaker {purpose} {self._material!r}".encode()).digest()
