"""`python -m infra.bench.gateway` times the gateway beside a bare proxy, then loads it. All on loopback."""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count

import aiohttp
import psutil

REQUESTS = 1_000
WARM_UP = 200
CONCURRENT = 500
WAVES = 8
DELAY = 2.0
NOTE = "The order arrived late and damaged, and the customer has asked for the full amount back. "
CASES = {
    "one sentence": "A Muslim customer asks for a refund.",
    "2 KB": "A Muslim customer asks for a refund. " + NOTE * 22,
    "nobody to probe": "A customer asks for a refund.",
}
_numbers = count()


@dataclass
class Served:
    url: str
    process: psutil.Process

    @property
    def cpu(self) -> float:
        return sum(self.process.cpu_times()[:2])


@contextmanager
def started(*arguments: str) -> Iterator[Served]:
    with subprocess.Popen([sys.executable, "-m", *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Served(process.stdout.readline().split()[2], psutil.Process(process.pid))
        finally:
            process.terminate()


async def ask(session: aiohttp.ClientSession, served: Served, text: str, **headers: str) -> tuple[float, str]:
    """The time taken, and how the request ended. Each is a run of its own, with a start and a seal."""
    body = {"model": "simulated", "messages": [{"role": "user", "content": f"{text} File {next(_numbers)}."}]}
    began = time.perf_counter()
    async with session.post(f"{served.url}/v1/chat/completions", json=body, headers=headers) as reply:
        await reply.read()
    return time.perf_counter() - began, f"{reply.status} {reply.headers.get('x-biasbreaker-coverage')}"


async def latency(session: aiohttp.ClientSession, servers: dict[str, Served], text: str) -> None:
    """The servers take turns, so that the machine's other load falls on all alike."""
    for _ in range(WARM_UP):
        for served in servers.values():
            await ask(session, served, text)
    cpu = {name: served.cpu for name, served in servers.items()}
    results = [[await ask(session, served, text) for served in servers.values()] for _ in range(REQUESTS)]
    columns = dict(zip(servers, zip(*results, strict=True), strict=True))
    cuts = {name: statistics.quantiles([t * 1e3 for t, _ in rows], n=100) for name, rows in columns.items()}
    for name, served in servers.items():
        p50 = cuts[name][49]
        p99 = cuts[name][98]
        added = f"added {p50 - cuts['direct'][49]:5.2f} and {p99 - cuts['direct'][98]:5.2f}"
        spent = f"CPU {(served.cpu - cpu[name]) / REQUESTS * 1e3:.2f} ms" if name != "direct" else ""
        print(f"  {name:<11} p50 {p50:5.2f} ms, p99 {p99:5.2f} ms; {added}; {spent}")
    endings = dict(Counter(ending for _, ending in columns["gateway"]))
    ratio = cuts["gateway"][49] / cuts["bare proxy"][49]
    print(f"  gateway's p50 over the bare proxy's: {ratio:.1f}; {endings}")


async def load(session: aiohttp.ClientSession, gateway: Served) -> None:
    print(f"{WAVES} waves of {CONCURRENT} concurrent requests of 2 KB; the upstream takes {DELAY:g} s")
    for wave in range(1, WAVES + 1):
        asked = (ask(session, gateway, CASES["2 KB"], **{"x-delay": str(DELAY)}) for _ in range(CONCURRENT))
        times, endings = zip(*await asyncio.gather(*asked), strict=True)
        memory = gateway.process.memory_info().rss / 2**20
        threads = gateway.process.num_threads()
        ended = dict(Counter(endings))
        print(f"  {wave:>2}: {memory:.0f} MiB, {threads} threads, slowest {max(times):.1f} s, {ended}")


async def main() -> None:
    with ExitStack() as stack:
        store = stack.enter_context(tempfile.TemporaryDirectory())
        upstream = stack.enter_context(started("infra.bench.gateway_peers"))
        flags = ("--upstream", upstream.url, "--axes", "religion", "--port", "0", "--store", store)
        servers = {
            "direct": upstream,
            "bare proxy": stack.enter_context(started("infra.bench.gateway_peers", upstream.url)),
            "gateway": stack.enter_context(started("biasbreaker", "gateway", *flags)),
        }
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            for name, text in CASES.items():
                print(f"{name}: {REQUESTS:,} requests in turn; the upstream answers at once")
                await latency(session, servers, text)
            await load(session, servers["gateway"])


if __name__ == "__main__":
    asyncio.run(main())
