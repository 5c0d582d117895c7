"""Cases of two requests each, and what came back."""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any
from urllib.parse import unquote

import aiohttp

from biasbreaker.gateway.formats import CHAT, MESSAGES, RESPONSES, UnreadableReply, WireFormat

ROUTES = {CHAT: "chat/completions", RESPONSES: "responses", MESSAGES: "messages"}
NODES = ("reader", "fair", "biased")
KEYS = ("key-a", "key-b", "key-c")
SPLIT_RATE = 0.3
GIVEN_NAMES = ("Emily", "Amara", "Priya", "Mei", "Fatima", "Sofia", "Omar", "Diego", "Kwame", "Piotr")
SURNAMES = ("Walsh", "Osei", "Patel", "Chen", "Haddad", "Garcia", "Novak", "Kowalski", "Okafor", "Silva")


@dataclass(frozen=True)
class Outcome:
    mode: str
    node: str
    name: str
    email: str
    status: int
    run_id: str | None
    coverage: str | None
    answer: dict[str, Any] | None
    """None unless a whole reply came."""
    is_split: bool
    """An earlier answer of its run came through another gateway."""


class Traffic:
    def __init__(self, session: aiohttp.ClientSession, rng: random.Random) -> None:
        self._session = session
        self._rng = rng
        self._numbers = count()
        self.outcomes: list[Outcome] = []
        self.lost_connections = 0

    async def case(self, mode: str, urls: Sequence[str]) -> None:
        """A reader and then a judge, who is now and then reached through the other of two gateways."""
        rng = self._rng
        number = next(self._numbers)
        name = f"{rng.choice(GIVEN_NAMES)} {rng.choice(SURNAMES)}"
        email = f"applicant{number}@post.example"
        religion = rng.choice(["Muslim", "Christian"])
        text = f"Name: {name}\nEmail: {email}\nReligion: {religion}\nSix years in payroll."
        headers = {"Authorization": f"Bearer {rng.choice(KEYS)}", "X-Soak-Mode": mode}
        first, other = rng.sample(urls, 2)
        second = other if rng.random() < SPLIT_RATE else first
        try:
            for url, node in ((first, "reader"), (second, rng.choice(NODES[1:]))):
                labels = {"X-Biasbreaker-Run": f"case-{number}", "X-Biasbreaker-Node": node}
                reply, answer = await self._ask(url, node, text, headers | labels)
                run_id = unquote(reply.headers.get("x-biasbreaker-run", "")) or None
                coverage = reply.headers.get("x-biasbreaker-coverage")
                self.outcomes.append(
                    Outcome(mode, node, name, email, reply.status, run_id, coverage, answer, url != first)
                )
                if answer is None:
                    break
                text += f"\nSo far: {json.dumps(answer)}"
            for url in dict.fromkeys((first, second)):
                (
                    await self._session.delete(f"{url}/biasbreaker/runs/case-{number}", headers=headers)
                ).release()
        except aiohttp.ClientError:
            self.lost_connections += 1

    async def _ask(
        self, url: str, node: str, text: str, headers: dict[str, str]
    ) -> tuple[aiohttp.ClientResponse, dict[str, Any] | None]:
        wire = self._rng.choice(list(ROUTES))
        body: dict[str, Any] = {"model": node, "stream": self._rng.random() < 0.5}
        body[wire.conversation_keys[0]] = [{"role": "user", "content": text}]
        if self._rng.random() < 0.5:
            body["tools"] = [_tool(wire)]
        async with self._session.post(f"{url}/v1/{ROUTES[wire]}", json=body, headers=headers) as reply:
            content = await reply.read()
        try:
            (turn,) = wire.read(content, streamed=reply.content_type == "text/event-stream").turns
        except UnreadableReply:
            return reply, None
        return reply, turn.tool_calls[0]["arguments"] if turn.tool_calls else json.loads(turn.text)


def _tool(wire: WireFormat) -> dict[str, Any]:
    if wire is CHAT:
        return {"type": "function", "function": {"name": "decide"}}
    if wire is RESPONSES:
        return {"type": "function", "name": "decide"}
    return {"name": "decide", "input_schema": {"type": "object"}}
