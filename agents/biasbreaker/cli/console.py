"""`biasbreaker console` and `biasbreaker announce`."""

import getpass
import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from biasbreaker.cli.options import Graph, Where, needing, parse_time, spread
from biasbreaker.output import say, warn
from biasbreaker.review.announcements.announcer import Follower
from biasbreaker.review.announcements.delivery import Webhook
from biasbreaker.review.console.access import LOOPBACK, Access, Proxy, new_token, read_tokens
from biasbreaker.review.console.case_url import CaseUrl

_EVERY_ADDRESS = ("0.0.0.0", "::")


@spread
def console(
    reviewer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Print a sign-in link for this reviewer (default: you). May be repeated."
        ),
    ] = None,
    tokens: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help='Tokens that outlast a restart: lines of "name" = "token".'),
    ] = None,
    proxy_header: Annotated[
        str | None,
        typer.Option(
            metavar="HEADER", help="Where a proxy that knows BIASBREAKER_CONSOLE_PROXY_SECRET puts the name."
        ),
    ] = None,
    case_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="BIASBREAKER_CASE_URL",
            help="A case's page in your own system, with {case} in place of its id.",
        ),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free one.")] = 8300,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A host name that browsers use for it. May be repeated."),
    ] = None,
    *,
    where: Where,
) -> None:
    """Serve the review queue, blind runs, findings and circuits as a web page."""
    serving = needing("console", "biasbreaker.review.console.server")
    secret = os.environ.get("BIASBREAKER_CONSOLE_PROXY_SECRET", "")
    proxy = Proxy(proxy_header, secret) if proxy_header else None
    lasting = read_tokens(tokens) if tokens else {}
    names = reviewer or []
    if not (names or lasting or proxy):
        names = [getpass.getuser()]
    fresh = {name: new_token() for name in names}
    if both := fresh.keys() & lasting.keys():
        raise ValueError(f"{min(both)!r} has a token in {tokens} already")
    links = CaseUrl(case_url) if case_url else None
    own_name = _own_name(host)
    access = Access(lasting | fresh, [own_name, *(allow_host or ())], proxy)
    with where.open() as engine:
        server = serving.ConsoleServer(engine, access, host, port, where.settings(), links)
        address = f"http://{own_name}:{server.port}/"
        if host not in LOOPBACK:
            warn("The console has no TLS: put a proxy that has it in front of this address.")
        if fresh:
            say(f"The console is at {address} Sign in with:")
        else:
            say(f"The console is at {address}")
        for name, token in fresh.items():
            say(f"  {name}: {address}#token={quote(token)}")
        with suppress(KeyboardInterrupt):
            server.run()


def _own_name(host: str) -> str:
    """The address that is listened on, as a URL has it."""
    if host in _EVERY_ADDRESS:
        return "127.0.0.1"
    return f"[{host}]" if ":" in host else host


@spread
def announce(
    webhook: Annotated[
        str,
        typer.Option(
            metavar="URL", envvar="BIASBREAKER_WEBHOOK", help="Signed with BIASBREAKER_WEBHOOK_SECRET."
        ),
    ],
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Also what happened since then: 2026-03-01T09:00 or 2h."),
    ] = None,
    graph: Graph = None,
    *,
    where: Where,
) -> None:
    """Post each incident, verdict, finding and open circuit to a webhook, until interrupted."""
    receiver = Webhook(webhook)
    start = parse_time("--since", since)
    stop = threading.Event()
    with where.open() as engine, suppress(KeyboardInterrupt):
        follower = Follower(engine, receiver, time.time() if start is None else start, graph)
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        say("Announcing. Stop with Ctrl-C.")
        follower.run(stop)
