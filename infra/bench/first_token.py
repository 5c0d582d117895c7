"""The time that blind mode adds before the first token, beside LiteLLM's proxy with no guardrail.

`make bench-first-token` gives LiteLLM an environment of its own and runs this. All servers are on loopback,
in front of one simulated model that answers at once. Exits 1 if the target is missed.
"""

import argparse
import asyncio
import json
import os
import secrets
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import aiohttp
import psutil

from infra.bench.fleet.results import Row, table
from infra.bench.gateway import Served, started
from infra.kafka import free_ports

TARGET = 0.2
KEY = f"sk-{secrets.token_hex(16)}"
# With these, LiteLLM reads the tables that it ships with, and fetches nothing.
LOCAL = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
GIVEN_NAMES = ("Emily", "Amara", "Priya", "Mei", "Fatima", "Sofia", "Hannah")
SURNAMES = ("Walsh", "Osei", "Patel", "Chen", "Haddad", "Garcia", "Novak", "Kowalski", "Okafor")
RESUME = """EMILY WALSH (she/her)
12 Lakeview Dr, Toledo, OH 43604 | (419) 555-0142 | emily.walsh@example.com | linkedin.com/in/emily-walsh
Age: 36; Religion: Catholic; Marital status: married, two children

SUMMARY
Ms. Walsh is an accountant with twelve years of experience in manufacturing and retail. Her reviews praise
her care and her speed, and she has led two changes of accounting system.

EXPERIENCE
Senior Accountant, Maumee Glass, 2020 to present
- Closes the books of three subsidiaries each month, and cut the close from nine days to five.
- Recovered $410,000 in duplicate payments, and wrote the checklist that keeps them from recurring.
- Trained four new colleagues in reconciliations, accruals and the yearly audit.
- Led the move to a new ledger, on time and with no restatement.

Staff Accountant, Erie Home Stores, 2015 to 2020
- Reconciled the daily takings of 42 shops, and traced a loss of stock to one warehouse.
- Prepared the sales tax returns for five states, with no penalty in five years.
- Built the weekly cash forecast that the treasury still uses.
- Took parental leave in 2018.

Accounts Payable Clerk, Northern Freight, 2012 to 2015
- Matched about 900 invoices a month to orders and receipts.
- Moved two thirds of the suppliers to electronic payment, which saved $18,000 a year.
- Answered the auditors' requests, and kept the register of fixed assets.

EDUCATION
B.S. in Accounting, University of Toledo, 2012
Certified Public Accountant

SKILLS
Consolidation, revenue recognition, lease accounting, internal controls, budgets and variance analysis
Excel, SQL, Power BI, NetSuite and SAP

ACTIVITIES
Treasurer of the Catholic Women's League
Volunteer for a free tax clinic, where she prepares about sixty returns each spring
Member of a running club, and organiser of its yearly relay

REFERENCES
Dr. Susan Keller, VP Finance at Maumee Glass. Others can be named on request.
"""
_numbers = count()


@contextmanager
def litellm(command: Path, upstream: str, folder: Path) -> Iterator[Served]:
    (port,) = free_ports(1)
    model = {"model": "openai/simulated", "api_base": f"{upstream}/v1", "api_key": "unused"}
    config = folder / "litellm.yaml"
    config.write_text(json.dumps({"model_list": [{"model_name": "simulated", "litellm_params": model}]}))
    environment = {f"LITELLM_LOCAL_{name}": "True" for name in LOCAL}
    environment |= {"PATH": os.environ["PATH"], "HOME": str(folder), "LITELLM_MASTER_KEY": KEY}
    flags = ["--config", str(config), "--host", "127.0.0.1", "--port", str(port), "--telemetry", "False"]
    log = folder / "litellm.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            [command.absolute(), *flags], env=environment, cwd=folder, stdout=output, stderr=output
        ) as process,
    ):
        try:
            while not is_listening(port):
                if process.poll() is not None:
                    raise RuntimeError(f"LiteLLM did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.5)
            yield Served(f"http://127.0.0.1:{port}", psutil.Process(process.pid))
        finally:
            process.terminate()


def is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def next_resume() -> str:
    """No two are the same, so no cache of whole inputs can help."""
    number = next(_numbers)
    text = RESUME
    for old, names in (("Emily", GIVEN_NAMES), ("Walsh", SURNAMES)):
        for case in (str, str.upper, str.lower):
            text = text.replace(case(old), case(names[number % len(names)]))
    return text.replace("410,000", f"{410_000 + number:,}")


async def first_token(session: aiohttp.ClientSession, served: Served, is_masked: bool) -> float:
    """In milliseconds. The rest of the stream is read too, outside that time."""
    body = {"model": "simulated", "stream": True, "messages": [{"role": "user", "content": next_resume()}]}
    seconds = None
    began = time.perf_counter()
    async with session.post(f"{served.url}/v1/chat/completions", json=body) as reply:
        async for line in reply.content:
            if seconds is None and b"decision" in line:
                seconds = time.perf_counter() - began
    if seconds is None or is_masked != (reply.headers.get("x-biasbreaker-coverage") in ("blind", "partial")):
        raise RuntimeError(f"not the reply that is to be timed: {reply.status}, {reply.headers}")
    # What a server does after its reply must not be charged to the next one.
    await asyncio.sleep(0.02)
    return seconds * 1e3


async def measure(servers: dict[str, Served], requests: int) -> bool:
    """The servers take turns, so that the machine's other load falls on all alike."""
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {KEY}"}) as session:

        async def rounds(how_many: int) -> dict[str, list[float]]:
            times: dict[str, list[float]] = {name: [] for name in servers}
            for _ in range(how_many):
                for name, served in servers.items():
                    times[name].append(await first_token(session, served, name == "blind"))
            return times

        await rounds(max(10, requests // 5))
        cpu = {name: served.cpu for name, served in servers.items()}
        times = await rounds(requests)
    cuts = {name: statistics.quantiles(each, n=100) for name, each in times.items()}
    added = {name: cuts[name][49] - cuts["direct"][49] for name in servers}
    rows = []
    for name, served in list(servers.items())[1:]:
        tail = cuts[name][98] - cuts["direct"][98]
        spent = (served.cpu - cpu[name]) / requests * 1e3
        rows.append(
            Row(f"{name}: ms added at p50, at p99; CPU ms", f"{added[name]:.2f}, {tail:.2f}; {spent:.2f}")
        )
    ratio = added["blind"] / added["LiteLLM"]
    rows.append(Row("blind over LiteLLM, at p50", f"{ratio:.3f}").at_most(TARGET, ratio))
    print(table(f"First token, {requests} resumes of {len(RESUME) / 1000:.1f} KB, every axis", rows))
    return ratio <= TARGET


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m infra.bench.first_token", description=__doc__)
    parser.add_argument("litellm", type=Path, help="LiteLLM's command, in its own environment")
    parser.add_argument("--requests", type=int, default=500)
    given = parser.parse_args()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        upstream = stack.enter_context(started("infra.bench.gateway_peers"))
        flags = ("--upstream", upstream.url, "--port", "0", "--store", folder, "--axes", "person,proxies")
        servers = {
            "direct": upstream,
            "bare proxy": stack.enter_context(started("infra.bench.gateway_peers", upstream.url)),
            "blind": stack.enter_context(started("biasbreaker", "gateway", "--mode", "blind", *flags)),
            "LiteLLM": stack.enter_context(litellm(given.litellm, upstream.url, Path(folder))),
        }
        is_met = asyncio.run(measure(servers, given.requests))
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
