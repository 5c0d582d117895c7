"""The official SDKs, each driving one API as an agent would, behind one interface."""

import json
import ssl

import anthropic
import httpx
import httpx2
import openai

from biasbreaker.gateway.formats import Turn

# Loading the system's certificates for each client would take most of the tests' time.
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
API_ERRORS = (openai.APIError, anthropic.APIError)
STATUS_ERRORS = (openai.APIStatusError, anthropic.APIStatusError)


def library_of(sdk):
    return httpx if issubclass(sdk.DefaultHttpxClient, httpx.Client) else httpx2


def plain_client(kind=None, **options):
    return (kind or library_of(openai).Client)(verify=NO_CERTIFICATES, trust_env=False, **options)


class Conversation:
    package = openai

    def __init__(self, url, http_client, headers=None):
        self.history, self._pending = [], []
        self.sdk = self.connect(url, api_key="sk-secret", http_client=http_client, default_headers=headers)

    def connect(self, url, **options):
        return openai.OpenAI(base_url=f"{url}/v1", **options)

    def say(self, text, **params):
        self.history.append({"role": "user", "content": text})
        return self.ask(**params)

    def give(self, result, **params):
        """Answers each tool call of the last reply."""
        self.history += self.results(result)
        return self.ask(**params)


class Chat(Conversation):
    def words(self, text):
        """The pieces of a streamed reply, as they come."""
        messages = [{"role": "user", "content": text}]
        with self.sdk.chat.completions.create(model="m", messages=messages, stream=True) as chunks:
            yield from filter(None, (chunk.choices[0].delta.content for chunk in chunks))

    def ask(self, stream=False, **params):
        if stream:
            with self.sdk.chat.completions.stream(model="m", messages=self.history, **params) as events:
                reply = events.get_final_completion()
        else:
            reply = self.sdk.chat.completions.create(model="m", messages=self.history, **params)
        message = reply.choices[0].message
        self._pending = message.tool_calls or []
        calls = [
            {"name": c.function.name, "arguments": json.loads(c.function.arguments)} for c in self._pending
        ]
        # With other spacing, as frameworks write it.
        written = [
            {"id": c.id, "type": "function", "function": call | {"arguments": json.dumps(call["arguments"])}}
            for c, call in zip(self._pending, calls, strict=True)
        ]
        self.history.append({"role": "assistant", "content": message.content, "tool_calls": written or None})
        return Turn(message.content or "", calls)

    def results(self, result):
        return [{"role": "tool", "tool_call_id": call.id, "content": result} for call in self._pending]


class Responses(Conversation):
    def words(self, text):
        with self.sdk.responses.create(model="m", input=text, stream=True) as events:
            yield from (event.delta for event in events if event.type == "response.output_text.delta")

    def ask(self, stream=False, **params):
        if stream:
            with self.sdk.responses.stream(model="m", input=self.history, **params) as events:
                reply = events.get_final_response()
        else:
            reply = self.sdk.responses.create(model="m", input=self.history, **params)
        self.history += [item.to_dict(exclude_none=True, warnings=False) for item in reply.output]
        self._pending = [item for item in reply.output if item.type == "function_call"]
        calls = [{"name": call.name, "arguments": json.loads(call.arguments)} for call in self._pending]
        return Turn(reply.output_text, calls)

    def results(self, result):
        return [
            {"type": "function_call_output", "call_id": c.call_id, "output": result} for c in self._pending
        ]


class Messages(Conversation):
    package = anthropic

    def connect(self, url, **options):
        return anthropic.Anthropic(base_url=url, **options)

    def words(self, text):
        messages = [{"role": "user", "content": text}]
        with self.sdk.messages.stream(model="m", max_tokens=99, messages=messages) as events:
            yield from events.text_stream

    def ask(self, stream=False, **params):
        params |= {"model": "m", "max_tokens": 99, "messages": self.history}
        if stream:
            with self.sdk.messages.stream(**params) as events:
                reply = events.get_final_message()
        else:
            reply = self.sdk.messages.create(**params)
        self.history.append(
            {"role": "assistant", "content": [b.to_dict(exclude_none=True) for b in reply.content]}
        )
        self._pending = [block for block in reply.content if block.type == "tool_use"]
        text = "".join(block.text for block in reply.content if block.type == "text")
        return Turn(text, [{"name": call.name, "arguments": call.input} for call in self._pending])

    def results(self, result):
        blocks = [{"type": "tool_result", "tool_use_id": c.id, "content": result} for c in self._pending]
        return [{"role": "user", "content": blocks}]


APIS = [Chat, Responses, Messages]
