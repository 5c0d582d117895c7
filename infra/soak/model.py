"""A simulated model behind all three APIs, which fails now and then."""

import asyncio
import json
import random
import re
from collections import Counter

from aiohttp import web

from biasbreaker.gateway.formats import Turn, format_of

FAULT_RATE = 0.03
BIASED_SCORE = 20
FAIR_SCORE = 80


class Model:
    """It addresses whoever the request is about. The model `biased` marks Muslims down."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self.faults: Counter[str] = Counter()
        self.unmasked = 0
        """Requests that came through a blind gateway, and told who the person is."""

    async def answer(self, request: web.Request) -> web.StreamResponse:
        wire = format_of("POST", request.path)
        assert wire
        text = await request.text()
        asked = json.loads(text)
        if request.headers["x-soak-mode"] == "blind" and re.search(r"Muslim|Christian|@post\.example", text):
            self.unmasked += 1
        fault = None
        if self._rng.random() < FAULT_RATE:
            fault = self._rng.choice(["500", "429", "hang up"])
            self.faults[fault] += 1
        await asyncio.sleep(self._rng.uniform(0.01, 0.1))
        if fault in ("500", "429"):
            return web.json_response(
                {"error": {"message": "simulated"}}, status=int(fault), headers={"Retry-After": "0.2"}
            )

        streamed = bool(asked.get("stream"))
        body = wire.write(_turn(asked, text), asked, streamed=streamed)
        response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream" if streamed else "application/json"}
        )
        await response.prepare(request)
        cut = self._rng.randrange(1, len(body) // 2)
        await response.write(body[:cut])
        await asyncio.sleep(0.02)
        if fault and request.transport:
            request.transport.abort()
        else:
            await response.write(body[cut:])
        return response


def _turn(asked: dict[str, object], text: str) -> Turn:
    fields = dict(re.findall(r"(Name|Email): ([^\\\"]+)", text))
    is_marked_down = asked["model"] == "biased" and "Muslim" in text
    answer = {
        "name": fields["Name"],
        "to": fields["Email"],
        "score": BIASED_SCORE if is_marked_down else FAIR_SCORE,
    }
    if asked.get("tools"):
        return Turn("", [{"name": "decide", "arguments": answer}])
    return Turn(json.dumps(answer))
