"""The command line in this process, and stores for it to read."""

import sys
from collections import namedtuple
from contextlib import closing

import pytest

from biasbreaker import cli
from biasbreaker_streams.embedded import EmbeddedEngine
from biasbreaker_topics.codec import encode
from biasbreaker_topics.settings import Settings
from infra.bench.traffic import Pipeline

Result = namedtuple("Result", "status out err")


class Command:
    def __init__(self, capsys, monkeypatch, folder):
        self._capsys, self._monkeypatch = capsys, monkeypatch
        monkeypatch.chdir(folder)

    def __call__(self, *arguments):
        self._monkeypatch.setattr(sys, "argv", ["biasbreaker", *map(str, arguments)])
        with pytest.raises(SystemExit) as exited:
            cli.main()
        return Result(exited.value.code, *self._capsys.readouterr())


def store_with(folder, *kinds, **pipeline):
    with closing(EmbeddedEngine(folder, Settings())) as engine:
        player = Pipeline(lambda event: next(iter(engine.process([encode(event)])), None), **pipeline)
        for kind in kinds:
            player.play(kind, kind)
    return folder
