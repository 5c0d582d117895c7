"""Trails for the tests of evidence and reports."""

import orjson

from biasbreaker_streams import chain
from biasbreaker_streams.audit.export import export
from infra.bench.traffic import Pipeline, Trail

KEY = b"a key for tests"


def played(*kinds, partitions=1, key=None, **pipeline):
    """A run of each kind, named after it."""
    trail = Trail(partitions, key)
    player = Pipeline(trail.send, **pipeline)
    for kind in kinds:
        player.play(kind, kind)
    return trail


def exported(trail, **options):
    return list(export(trail.lines, at=trail.now, **options))


def parsed(lines):
    return [orjson.loads(line) for line in lines]


def resealed(line, key=None, **changes):
    fields = orjson.loads(line) | changes
    del fields["hash"]
    return chain.seal(fields, key)[0]


def rebuilt(lines, change=lambda record: record, key=None):
    """Change or drop records and chain the rest afresh, as someone who can write the topic could."""
    ledgers, own, written = {}, {}, []
    for record in filter(None, map(change, parsed(lines))):
        name = (record.get("run_id") or record["profile"]) if "seq" in record else None
        partition, at = record["partition"], record["at"]
        envelope = ("hash", "v", "keyed", "partition", "n", "link", "seq", "prev", "at")
        body = {field: value for field, value in record.items() if field not in envelope}
        head = own.get(name, chain.Head()) if name else None
        (line,), own[name], ledgers[partition] = chain.append(
            [body], {}, head, ledgers.get(partition, chain.Head()), partition, at, key
        )
        written.append(line)
    return written
