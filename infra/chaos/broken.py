"""A worker that saves its state a moment after its outputs, as a checkpoint on a timer would.

It is right until it is killed in between. The checker must catch it.
"""

import asyncio
from dataclasses import replace
from unittest.mock import patch

from biasbreaker_streams.worker.app import run_worker
from biasbreaker_streams.worker.commit import Commit, Writer
from biasbreaker_streams.worker.settings import load_worker_settings
from biasbreaker_topics.names import TABLES

GAP_SECONDS = 0.5


class TornWriter(Writer):
    async def send(self, commit: Commit) -> None:
        state = {place: its for place, its in commit.records.items() if place[0].endswith(TABLES)}
        outputs = {place: its for place, its in commit.records.items() if place not in state}
        await super().send(replace(commit, records=outputs))
        await self.commit()
        await asyncio.sleep(GAP_SECONDS)
        await self.begin()
        await super().send(replace(commit, records=state))


if __name__ == "__main__":
    with patch("biasbreaker_streams.worker.partition.Writer", TornWriter):
        run_worker(load_worker_settings())
