"""`biasbreaker worker`."""

from typing import Annotated

import typer

from biasbreaker.cli.options import Broker, Config, Prefix


def worker(
    broker: Broker = None,
    prefix: Prefix = None,
    config: Config = None,
    partitions: Annotated[
        int | None, typer.Option(help="Of every topic (default: as they have, or 8 for new ones).")
    ] = None,
    replication: Annotated[int | None, typer.Option(help="Copies of each new topic (default 3).")] = None,
    processes: Annotated[int | None, typer.Option(help="Workers to start and supervise (default 1).")] = None,
    web_host: Annotated[
        str | None, typer.Option(help="Where health and metrics are served (default 127.0.0.1).")
    ] = None,
    web_port: Annotated[
        int | None, typer.Option(help="Their port, or 0 for none (default: the first free one from 6066).")
    ] = None,
) -> None:
    """Run a Faust worker. It creates the topics that are missing."""
    from biasbreaker_streams.worker.settings import load_worker_settings

    settings = load_worker_settings(
        broker=broker,
        prefix=prefix,
        config=config,
        partitions=partitions,
        replication=replication,
        processes=processes,
        web_host=web_host,
        web_port=web_port,
    )
    if settings.processes > 1:
        from biasbreaker_streams.worker.supervisor import supervise

        raise typer.Exit(supervise(settings))
    from biasbreaker_streams.worker.app import run_worker

    run_worker(settings)
