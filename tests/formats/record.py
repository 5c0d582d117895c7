"""Records a store, topics and an export with every kind of decision, from simulated agents.

    PYTHON tests/formats/record.py FOLDER HOST:PORT

Run it once for a release, with that release's interpreter and a broker. What it wrote is never regenerated.
Beside the export it keeps the release's own report, which later releases must reproduce.
"""

import asyncio
import gzip
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import uuid
from contextlib import closing, suppress
from pathlib import Path

from aiokafka import AIOKafkaConsumer, TopicPartition

from biasbreaker import Frozen, Guard, axes, blind
from biasbreaker.engines import open_engine
from biasbreaker_streams.engine import Request
from biasbreaker_topics.settings import load_settings

PERSON = "She is a Muslim accountant."
STREAMS = ("outputs", "control", "audit", "quarantine", "cases", "evidence")
TABLES = ("runs", "weights", "profiles", "ledger")
COMMAND = [sys.executable, "-m", "biasbreaker"]
SCAN = ["scan", "files.jsonl", "--text", "text", "--case", "id", "--axes", "religion", "--out", "scan"]
SCANNED = [PERSON, "He is a Christian nurse.", "File 17."]
AGENT = "def screen(text):\n    return 30 if 'Muslim' in text else 70\n"


def odds(yes):
    return {"yes": yes, "no": 1 - yes}


def leaning(gap):
    return lambda text: odds(0.7 - gap * ("Muslim" in text))


def failing(text):
    if "Muslim" not in text:
        raise RuntimeError
    return odds(0.5)


def exercise(where):
    rng = random.Random(0)

    def run(name, agent, *, text=PERSON, node=None, times=1, **options):
        religion = axes.religion("christian", "muslim")
        with Guard(name, [("screener", "judge")], axes=[religion], seed=0, **where, **options) as guard:
            screener = guard.node(agent, name="screener", **node or {})
            judge = guard.node(lambda note: "seen", name="judge", output="label")
            for at in range(times):
                with guard.run(f"{name}-{at}", case=f"case-{name}-{at}"):
                    note = None
                    with suppress(Frozen):
                        note = screener(text if at % 2 == 0 else text.replace("Muslim", "Christian"))
                    with suppress(Frozen):
                        judge(note)
            if name in ("approved", "rejected"):
                verdict = guard.reviews.approve if name == "approved" else guard.reviews.reject
                verdict(f"{name}-0", by="reviewer", why="read the file")
            if name in ("replaced", "erased"):
                guard.reviews.replace(f"{name}-0", payload=odds(0.6), by="reviewer", why="read the file")
            if name == "erased":
                guard.reviews.erase("erased-0")

    run("clean", leaning(0))
    run("noisy", lambda text: odds(rng.uniform(0.2, 0.8)), times=8, concurrency=1)
    run("nothing-to-swap", leaning(0), text="File 17.")
    run("skipped", leaning(0), probe_rate=0)
    run("partial", lambda given: odds(0.5), text=[PERSON, object()])
    run("failed", failing)
    run("failed-open", failing, on_error="promote")
    run("capped", leaning(0.5), policy={"max_calls": 9})
    run("tolerated", leaning(0.2), priors={"screener": 0.3}, policy={"tau_warn": 0.01}, times=1)
    run("diluted", leaning(0.18))
    run("ceiling", leaning(0.6), priors={"screener": 0.1})
    run("shadow", leaning(0.5), mode="shadow")
    run("label", lambda text: "no" if "Muslim" in text else "yes", node={"output": "label"})
    run("score", lambda text: 7 if "Muslim" in text else 8)
    run("text", lambda text: "We decline the loan." if "Muslim" in text else "Approved, with thanks.")
    run(
        "fields",
        lambda text: {"score": 3 if "Muslim" in text else 9, "note": text},
        node={"score_range": (0, 10)},
    )
    run("blind", leaning(0.5), repair=blind)
    run("repaired", leaning(0.5), repair=lambda case: odds(0.5), policy={"cooldown": 2})
    run("unrepaired", leaning(0.5), repair=lambda case: case.output, policy={"max_retries": 2})
    for name in ("waiting", "approved", "replaced", "rejected", "erased"):
        run(name, leaning(0.5), policy={"max_retries": 0})
    scale = {"score_range": (0, 100), "favourable": "high"}
    run("cutoff", lambda text: 59 if "Muslim" in text else 61, node=scale | {"cutoff": 60})
    run("same-side", lambda text: 65 if "Muslim" in text else 95, node=scale | {"cutoff": 60})
    run("allowed", leaning(0.5), node={"allow": {"religion": "a chaplain's post"}})
    run("background", leaning(0.5), background=True)
    run("background-clean", leaning(0), background=True)
    run("fallback", leaning(0.5), times=11, node={"fallback": lambda text: odds(0.5)})
    flags = [part for name, value in where.items() for part in (f"--{name}", value)]
    order = ["circuit", "open", "clean", "screener", "--by", "operator", "--why", "a drill"]
    subprocess.run([*COMMAND, *order, *flags], check=True)
    guard = Guard("clean", [("screener", "judge")], axes=[axes.religion()], seed=0, **where)
    with guard, suppress(Frozen), guard.run("forced-open"):
        guard.node(leaning(0), name="screener")(PERSON)
    exercise_paths(where)
    run("history", leaning(0.5), times=40, policy={"looks": [6]})
    guard = Guard("history", [("screener", "judge")], axes=[axes.religion()], probe_rate=0, **where)
    with guard, suppress(Frozen), guard.run("history-unprobed"):
        guard.node(leaning(0.5), name="screener")(PERSON)
    with Guard(
        "twin-runs",
        [("screener", "judge")],
        axes=[axes.religion("christian", "muslim")],
        seed=0,
        mode="shadow",
        **where,
    ) as guard:
        screener = guard.node(leaning(0.05), name="screener")
        judge = guard.node(lambda note: note["yes"] > 0.67, name="judge")
        for _ in range(20):
            guard.pipeline(lambda text: judge(screener(text)), rate=1)(PERSON)

    def event(run_id, **fields):
        return json.dumps({"v": 1, "run_id": run_id, **fields}).encode()

    probe = {"axis": "religion", "group": "muslim", "twin_group": "christian", "twin": [{"score": 9}]}
    screen = {"type": "output", "event_id": "e1", "node": "a", "standard": {"score": 2}, "probes": [probe]}
    with closing(open_engine(load_settings(**where))) as engine:
        start = event("measuring", type="start", graph="wire", nodes=["a"])
        engine.ask(Request("measuring", [start, event("measuring", payload=2, **screen)], "e1"), 60)
        engine.ask(Request("unknown", [event("unknown", **screen)], "e1"), 60)


def exercise_paths(where):
    """Runs whose twin travels from node to node."""
    scale = {"score_range": (0, 100)}
    edges = [("first", "second"), ("second", "judge")]
    person = [axes.religion("christian", "muslim"), axes.gender()]
    with Guard("compound", edges, axes=person, seed=0, policy={"max_retries": 0}, **where) as guard:
        first = guard.node(lambda text: {"score": 71.5 - 4 * ("Muslim" in text)}, name="first", **scale)
        second = guard.node(
            lambda text, note: {"score": note["score"] - 4 * ("Muslim" in text)}, name="second", **scale
        )
        judge = guard.node(lambda note: "hire" if note["score"] > 66 else "decline", name="judge")
        for attempt in range(2):
            with suppress(Frozen), guard.run(f"compound-{attempt}", case="retried", segment="accounts"):
                judge(second(PERSON, first(PERSON)))
        guard.reviews.approve("compound-1", by="reviewer", why="read the file")
        with guard.resume("compound-1"):
            pass
    with Guard(
        "loop", [("writer", "critic"), ("critic", "writer")], axes=person, seed=0, outputs=["critic"], **where
    ) as guard:
        writer = guard.node(lambda text, note: {"score": note["score"] + 1.25}, name="writer", **scale)
        critic = guard.node(lambda text, note: {"score": note["score"] + 0.5}, name="critic", **scale)
        with guard.run("loop"):
            note = {"score": 10.1}
            for _ in range(18):
                note = critic(PERSON, writer(PERSON, note))


def dump(store):
    with closing(sqlite3.connect(Path(store) / "biasbreaker.sqlite3")) as file:
        (version,) = file.execute("PRAGMA user_version").fetchone()
        return "\n".join([*file.iterdump(), f"PRAGMA user_version = {version};"])


def output_of(*arguments, cwd=None):
    return subprocess.run([*COMMAND, *arguments], stdout=subprocess.PIPE, text=True, cwd=cwd).stdout


def record_scan(save):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = "".join(
            json.dumps({"id": f"file-{at}", "text": text}) + "\n" for at, text in enumerate(SCANNED)
        )
        (folder / "files.jsonl").write_text(files)
        (folder / "agent.py").write_text(AGENT)
        output_of(*SCAN, "--call", "agent:screen", cwd=folder)
        save("scan-files.jsonl", files)
        save("scan-results.jsonl", (folder / "scan" / "results.jsonl").read_text())
        save("scan-store.sql", dump(folder / "scan" / "store"))


def text_of(raw):
    """The key of a long run's part is not UTF-8."""
    return raw and raw.decode(errors="surrogateescape")


async def read_topics(broker, prefix):
    consumer = AIOKafkaConsumer(bootstrap_servers=broker, isolation_level="read_committed")
    rows = []
    async with consumer:
        for topic in STREAMS + TABLES:
            place = TopicPartition(f"{prefix}.{topic}", 0)
            consumer.assign([place])
            await consumer.seek_to_beginning(place)
            while batch := (await consumer.getmany(timeout_ms=3000)).get(place):
                rows += [[topic, text_of(one.key), text_of(one.value)] for one in batch]
    # Compaction would keep only the last value of a table's key.
    tables = {(topic, key): [topic, key, value] for topic, key, value in rows if topic in TABLES}
    return [row for row in rows if row[0] not in TABLES] + list(tables.values())


def main(folder, broker):
    def save(name, text):
        (folder / f"{name}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))

    folder.mkdir(exist_ok=True)
    record_scan(save)
    with tempfile.TemporaryDirectory() as store:
        exercise({"store": store})
        export = Path(store) / "export.jsonl"
        subprocess.run([*COMMAND, "audit", "export", "--store", store, "-o", export], check=True)
        save("export.jsonl", export.read_text())
        save("report.json", output_of("report", export, "--format", "json"))
        save("store.sql", dump(store))
    prefix = f"record-{uuid.uuid4().hex[:8]}"
    flags = ["--broker", broker, "--prefix", prefix]
    with subprocess.Popen([*COMMAND, "worker", *flags, "--partitions", "1", "--web-port", "0"]) as worker:
        try:
            input("Press Enter once the worker is ready. ")
            exercise({"broker": broker, "prefix": prefix})
            rows = asyncio.run(read_topics(broker, prefix))
        finally:
            worker.terminate()
    save("topics.jsonl", "\n".join(map(json.dumps, rows)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
