"""`biasbreaker console` and `biasbreaker announce`."""

import getpass
import os
import signal
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from biasbreaker.cli.options import Broker, Config, Prefix, Store, engine_for
from biasbreaker.cli.terminal import inert
from biasbreaker.cli.trail import Graph, selection_of
from biasbreaker.engines import open_engine
from biasbreaker.review.announcements.follower import Follower
from biasbreaker.review.announcements.webhook import Webhook
from biasbreaker.review.console.access import LOOPBACK, Access, Proxy, new_token, read_tokens
from biasbreaker_topics.settings import load_settings

_EVERY_ADDRESS = ("0.0.0.0", "::")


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
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free one.")] = 8300,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A host name that browsers use for it. May be repeated."),
    ] = None,
    store: Store = None,
    broker: Broker = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Serve the review queue, findings and circuits as a web page."""
    try:
        from biasbreaker.review.console.server import ConsoleServer
    except ModuleNotFoundError as error:
        raise ValueError(f"the console needs {error.name}: pip install 'biasbreaker[console]'") from None
    secret = os.environ.get("BIASBREAKER_CONSOLE_PROXY_SECRET", "")
    proxy = Proxy(proxy_header, secret) if proxy_header else None
    lasting = read_tokens(tokens) if tokens else {}
    fresh = {name: new_token() for name in reviewer or ([] if lasting or proxy else [getpass.getuser()])}
    if both := fresh.keys() & lasting.keys():
        raise ValueError(f"{min(both)!r} has a token in {tokens} already")
    own_name = "127.0.0.1" if host in _EVERY_ADDRESS else f"[{host}]" if ":" in host else host
    access = Access(lasting | fresh, [own_name, *(allow_host or ())], proxy)
    settings = load_settings(store=store, broker=broker, prefix=prefix, config=config)
    with closing(open_engine(settings, create=False)) as engine:
        server = ConsoleServer(engine, access, host, port, settings.audit_secret)
        address = f"http://{own_name}:{server.port}/"
        if host not in LOOPBACK:
            print(
                "The console has no TLS: put a proxy that has it in front of this address.", file=sys.stderr
            )
        links = [f"  {inert(name)}: {address}#token={quote(token)}" for name, token in fresh.items()]
        print(f"The console is at {address}{' Sign in with:' * bool(links)}", *links, sep="\n", flush=True)
        with suppress(KeyboardInterrupt):
            server.run()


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
    store: Store = None,
    broker: Broker = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Post each incident, verdict, finding and open circuit to a webhook, until interrupted."""
    receiver, start = Webhook(webhook), selection_of(None, None, since, None).since
    stop = threading.Event()
    with engine_for(store, broker, prefix, config) as engine, suppress(KeyboardInterrupt):
        follower = Follower(engine, receiver, time.time() if start is None else start, graph)
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        print("Announcing. Stop with Ctrl-C.", flush=True)
        follower.run(stop)
