from functools import cache
from itertools import zip_longest

import orjson
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from biasbreaker_streams.audit.export import export
from biasbreaker_streams.audit.selection import Selection
from biasbreaker_streams.audit.verify import verify
from biasbreaker_topics.quarantine import Held
from infra.bench.traffic import Pipeline
from tests.streams.audit.trails import KEY, exported, parsed, played, rebuilt, resealed

KINDS = ("clean", "repaired", "bad", "replaced", "escalated", "open", "twin_run", "dropped")
SHAPES = {
    "whole": {},
    "selection": {"selection": Selection(runs=("repaired", "bad", "open"))},
    "text": {"held": lambda run: [Held(kind="frozen", run_id=run, event_id="e1", payload="Private")]},
}


@cache
def sample(shape="whole", key=None):
    trail = played(*KINDS, partitions=3, key=key)
    for number in range(10):
        Pipeline(trail.send, seed=number, skew=0.02).play(f"twin-{number}", "twin_run")
    return tuple(exported(trail, key=key, **SHAPES[shape]))


def edit_a_byte(lines, at, draw):
    line = lines[at]
    place, width = draw(st.integers(0, len(line) - 1)), draw(st.integers(0, 1))
    lines[at] = line[:place] + draw(st.binary(max_size=1)) + line[place + width :]
    assume(lines[at].strip() != line)
    return {at}


def edit_and_rehash(lines, at, draw):
    assume(at < len(lines) - 1)
    lines[at] = resealed(lines[at], at=1.5)
    # Without a key, only a later line can show it.
    return set(range(at, len(lines)))


def remove(lines, at, draw):
    was_text = b'"type":"text"' in lines.pop(at)
    next_of_partition = b'"n":0,' in b"".join(lines[at : at + 1])
    return set(range(at, len(lines))) if was_text or next_of_partition else {at}


def repeat(lines, at, draw):
    to = draw(st.integers(at + 1, len(lines)))
    lines.insert(to, lines[at])
    return {to}


def move(lines, at, draw):
    to = draw(st.integers(0, len(lines) - 1).filter(lambda to: to != at))
    lines.insert(to, lines.pop(at))
    return set(range(min(at, to), len(lines)))


def cut_the_file(lines, at, draw):
    kept = lines[at][: draw(st.integers(0, len(lines[at]) - 1))]
    lines[at:] = [kept] if kept else []
    return {at}


def insert_from_another_trail(lines, at, draw):
    lines.insert(at, draw(st.sampled_from(foreign())))
    return {at, at + 1}


@cache
def foreign():
    return exported(played("approved", seed=9))[1:]


@pytest.mark.parametrize(
    "change", [edit_a_byte, edit_and_rehash, remove, repeat, move, cut_the_file, insert_from_another_trail]
)
@settings(max_examples=120)
@given(shape=st.sampled_from(list(SHAPES)), key=st.sampled_from([None, KEY]), data=st.data())
def test_every_kind_of_single_change_is_caught_where_it_was_made(change, shape, key, data):
    lines = list(sample(shape, key))
    places = change(lines, data.draw(st.integers(0, len(lines) - 1)), data.draw)
    result = verify(lines, key)
    assert not result.ok
    if result.fault and change is not insert_from_another_trail:
        assert result.fault.line - 1 in places or not lines[min(places)].strip()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("key", [None, KEY])
def test_an_untouched_export_verifies_and_lists_its_open_runs(shape, key):
    result = verify(sample(shape, key), key)
    assert (result.ok, result.framed, result.keyed) == (True, True, bool(key))
    assert set(result.open_runs) == ({"open"} if shape == "selection" else {"open", "escalated", "dropped"})


def test_the_sample_has_every_type_of_line_that_a_change_could_hit():
    types = {record["type"] for shape in SHAPES for record in parsed(sample(shape))}
    assert types >= {
        "start",
        "decision",
        "review",
        "twin_run",
        "end",
        "seal",
        "reject",
        "effect",
        "gap",
        "text",
    }


@pytest.mark.parametrize("shape", SHAPES)
def test_removing_any_whole_run_or_its_end_is_caught(shape):
    lines = sample(shape)
    records = list(zip(lines, parsed(lines), strict=True))
    for run in {record["run_id"] for _, record in records if "run_id" in record}:
        own = [line for line, record in records if record.get("run_id") == run]
        for removed in (own, own[-1:], own[-2:]):
            assert verify([line for line in lines if line not in removed]).fault, run


def test_the_fault_names_the_line_the_run_and_the_cause():
    lines = exported(played("clean", "dropped"))
    at = next(at for at, line in enumerate(lines) if b'"action":"freeze"' in line)
    lines[at] = lines[at].replace(b'"action":"freeze"', b'"action":"promote"')
    assert str(verify(lines).fault) == (
        f"line {at + 1} (decision of run 'dropped', record {at - 1} of partition 0): "
        "its hash does not match: it was edited or reformatted"
    )


def test_a_run_whose_seal_was_cut_off_is_a_fault_and_not_an_open_run():
    *lines, _seal, footer = exported(played("clean"))
    for cut in ([*lines, footer], lines):
        assert "cut off; the latest run without a seal is 'clean'" in verify(cut).fault.cause


def test_windows_line_ends_a_byte_order_mark_and_blank_lines_change_nothing():
    saved = b"\xef\xbb\xbf" + b"\r\n\r\n".join(sample()) + b"\r\n \r\n"
    result = verify(saved.split(b"\n"))
    assert result.ok
    assert result.records == len(sample()) - 2


def test_a_keyed_trail_cannot_be_rebuilt_or_passed_off_as_unkeyed():
    trail = played("clean", "dropped", key=KEY)
    forged = rebuilt(trail.lines, lambda record: record["run_id"] == "clean" and record)
    assert verify(export(forged, at=0)).ok
    assert "not keyed" in verify(export(forged, at=0, key=KEY), KEY).fault.cause
    assert "not keyed" in verify(forged, KEY, bare=True).fault.cause
    assert verify(rebuilt(trail.lines, key=b"a guess"), KEY, bare=True).fault.line == 1


def test_keyed_records_cut_short_and_framed_without_the_key_are_not_vouched_for():
    reframed = list(export(played("clean", "dropped", key=KEY).lines[:5], at=0))
    assert verify(reframed, KEY).fault.line == 1
    result = verify(reframed, KEY, bare=True)
    assert (result.ok, result.framed) == (True, False)


def test_a_keyed_export_is_never_ok_without_its_key():
    result = verify(sample("whole", KEY))
    assert (result.ok, result.needs_key, result.fault) == (False, True, None)
    assert "the key is wrong" in verify(sample("whole", KEY), b"another").fault.cause


def test_a_bare_dump_verifies_only_when_asked_even_with_partitions_interleaved():
    trail = played(*KINDS, partitions=3)
    mixed = [line for row in zip_longest(*trail.written) for line in row if line]
    assert "header is missing" in verify(mixed).fault.cause
    result = verify(mixed, bare=True)
    assert (result.ok, result.framed, result.records) == (True, False, len(mixed))


def test_an_earlier_export_shows_a_trail_that_was_cut_or_rewritten_since():
    trail = played("clean", "dropped")
    heads, before = verify(exported(trail)).heads, trail.lines
    Pipeline(trail.send).play("later")
    assert verify(exported(trail), extends=heads).ok
    assert "it was cut" in verify(export(before[:5], at=0), extends=heads).fault.cause
    forged = rebuilt(trail.lines, lambda record: record | {"graph": "other"})
    assert "rewritten" in verify(export(forged, at=0), extends=heads).fault.cause


@pytest.mark.parametrize("changes", [{"v": 2}, {"n": "1"}, {"partition": []}, {"seq": None}])
def test_a_record_of_another_shape_is_a_fault_and_not_a_crash(changes):
    lines = played("clean").lines
    lines[1] = resealed(lines[1], **changes)
    assert verify(lines, bare=True).fault.line == 2


@pytest.mark.parametrize("lines", [[], [b"[]"], [orjson.dumps({"type": "start"})], ["é".encode("utf-16")]])
def test_what_is_no_export_does_not_verify(lines):
    assert verify(lines).fault.line == 1
