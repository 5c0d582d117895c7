import gzip
from copy import deepcopy
from pathlib import Path

import pytest

from biasbreaker_streams.audit.lines import Envelope, InProfile, InRun
from biasbreaker_streams.audit.records import DecisionRecord, EndRecord, StartRecord, upgrade
from biasbreaker_topics.decisions import Code
from infra.bench.traffic import MIX
from tests.streams.audit.trails import exported, parsed, played

FORMATS = Path(__file__).parents[2] / "formats"


def stored_by(release):
    if release == "now":
        return parsed(exported(played(*MIX)))
    return parsed(gzip.decompress((FORMATS / release / "export.jsonl.gz").read_bytes()).splitlines())


@pytest.mark.parametrize("release", ["0.1", "0.2", "now"])
def test_every_line_loads_into_a_class_of_its_own_and_is_left_as_it_was(release):
    stored = stored_by(release)
    before = deepcopy(stored)
    classes = {type(upgrade(one)) for one in stored}
    assert classes >= {StartRecord, DecisionRecord, EndRecord}
    assert not classes & {Envelope, InRun, InProfile}
    assert stored == before


@pytest.mark.parametrize(("release", "rules", "code"), [("0.1", 1, None), ("0.2", 2, Code.NO_DIFFERENCE)])
def test_a_record_has_the_fields_that_its_release_lacked(release, rules, code):
    start, first, _, seal = map(upgrade, stored_by(release)[1:5])
    assert (start.rules, first.decision.rules, seal.rules) == (rules, rules, rules)
    assert first.decision.code == code
    assert first.inputs()[0].run_id == start.event.run_id == "clean-0"
    assert first.event.probes[0].changes() == [("religion", "muslim", "christian")]


def test_of_a_type_from_a_later_release_only_the_envelope_is_read():
    start = parsed(played("clean").lines)[0]
    assert type(upgrade(start | {"type": "novelty"})) is InRun


@pytest.mark.parametrize("damage", [{"decision": None}, {"event": []}, {"weight": "heavy"}, {"n": "1"}])
def test_a_misshapen_record_is_refused_by_the_name_of_its_field(damage):
    decision = parsed(played("clean").lines)[1]
    with pytest.raises(ValueError, match=rf"at `\$\.{next(iter(damage))}`"):
        upgrade(decision | damage)
