from contextlib import closing

import orjson

from biasbreaker_streams.embedded import EmbeddedEngine
from biasbreaker_topics.settings import Settings
from tests.agents.cli.command import biasbreaker
from tests.streams.events import blind, blind_output, output, start


def test_the_commands_tell_what_was_masked_and_what_may_be_missing(capfd, tmp_path):
    photograph = blind_output(coverage="partial", note="a photograph")
    events = [start(run_id, mode="blind") for run_id in ("whole", "partly", "silent")]
    events.append(output("s1", run_id="whole", gap=0.4, draws=0, audits="e1"))
    events.append(blind(blind_output(), run_id="whole", last=True))
    events.append(blind(photograph, run_id="partly", last=True))
    with closing(EmbeddedEngine(tmp_path, Settings())) as engine:
        engine.process([orjson.dumps(event) for event in events])

    def said(*command):
        done = biasbreaker(capfd, *command, store=tmp_path)
        assert done.status == 0, done.err
        return " ".join(done.out.split())

    whole = said("audit", "explain", "whole")
    for phrase in ("in blind mode", "every node's input was masked", "cues masked: religion 2", "Stand-ins"):
        assert phrase in whole
    assert "1 output was not fully masked" in said("audit", "explain", "partly")
    assert "not on record" in said("audit", "explain", "silent")
    assert "religion: 2 masked" in said("status")
    assert "no difference" in said("audit", "replay")
