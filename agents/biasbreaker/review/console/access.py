"""Who may use the console, and under which name."""

import hmac
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from biasbreaker_topics import limits
from biasbreaker_topics.toml_files import read_toml

LOOPBACK = frozenset({"127.0.0.1", "localhost", "::1"})
PROXY_SECRET_HEADER = "x-biasbreaker-proxy-secret"
PAGE_HEADER = "x-biasbreaker-console"
"""A page of another site cannot send this without asking first, and the console never agrees."""

_SHORTEST_SECRET = 16


class Refused(Exception):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


@dataclass(frozen=True)
class Proxy:
    """Signs reviewers in itself. The secret shows that a request came through it, as an address could not."""

    name_header: str
    secret: str = field(repr=False)

    def __post_init__(self) -> None:
        _check_secret(self.secret, "BIASBREAKER_CONSOLE_PROXY_SECRET")


class Access:
    def __init__(
        self, tokens: Mapping[str, str], hosts: Iterable[str] = (), proxy: Proxy | None = None
    ) -> None:
        """`tokens` are by reviewer. `hosts` are the names, besides this machine's own, that browsers use."""
        for name, token in tokens.items():
            if not _is_name(name):
                raise ValueError(f"a reviewer's name has 1 to {limits.NAME_LENGTH} printable characters")
            _check_secret(token, f"the token of {name!r}")
        self._names = {_digest(token): name for name, token in tokens.items()}
        if len(self._names) < len(tokens):
            raise ValueError("two reviewers have the same token")
        self._hosts = LOOPBACK | {_host_name(host) for host in hosts}
        if "" in self._hosts:
            raise ValueError("write an allowed host as review.example.org, with no scheme")
        self.proxy = proxy

    def check_host(self, headers: Mapping[str, str]) -> None:
        """A site that points its own name at this machine (DNS rebinding) still sends that name."""
        if _host_name(headers.get("host", "")) not in self._hosts:
            raise Refused(421, "The console does not go by this host name. Start it with --allow-host NAME.")

    def reviewer(self, headers: Mapping[str, str]) -> str:
        """The name of whoever made this request, from the console's own page."""
        origin = headers.get("origin")
        is_foreign = origin is not None and _host_name(origin.partition("://")[2]) not in self._hosts
        if (
            is_foreign
            or headers.get("sec-fetch-site", "same-origin") != "same-origin"
            or PAGE_HEADER not in headers
        ):
            raise Refused(403, "This request did not come from the console's own page.")
        if self.proxy and PROXY_SECRET_HEADER in headers:
            if not hmac.compare_digest(_digest(headers[PROXY_SECRET_HEADER]), _digest(self.proxy.secret)):
                raise Refused(403, "The proxy's secret is wrong.")
            # Headers arrive as Latin-1, and proxies write names in UTF-8.
            name = headers.get(self.proxy.name_header, "").encode("latin-1").decode(errors="replace").strip()
            if not _is_name(name):
                raise Refused(403, f"The proxy sent no name in {self.proxy.name_header}.")
            return name
        # Looked up by digest, so that the time taken says nothing about a token.
        if known := self._names.get(_digest(headers.get("authorization", "").removeprefix("Bearer "))):
            return known
        raise Refused(401, "That token is not known. The console may have been restarted with new ones.")


def new_token() -> str:
    return secrets.token_urlsafe(24)


def read_tokens(path: Path) -> dict[str, str]:
    """The tokens by reviewer, from a TOML file."""
    tokens = read_toml(path)
    if not tokens or not all(isinstance(token, str) for token in tokens.values()):
        raise ValueError(f'{path} must have lines of "name" = "token", both in quotes')
    return {name.strip(): token.strip() for name, token in tokens.items()}


def _check_secret(secret: str, what: str) -> None:
    is_plain = secret.isascii() and all(character.isalnum() or character in "-_.~+/=" for character in secret)
    if len(secret) < _SHORTEST_SECRET or not is_plain:
        raise ValueError(
            f"{what} needs at least {_SHORTEST_SECRET} characters, of letters, digits and -_.~+/="
        )


def _is_name(name: str) -> bool:
    return 0 < len(name.strip()) <= limits.NAME_LENGTH and name.isprintable()


def _digest(secret: str) -> bytes:
    return sha256(secret.encode()).digest()


def _host_name(host: str) -> str:
    if "/" in host or "@" in host:
        return ""
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
