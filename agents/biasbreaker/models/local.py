"""A transformers model in this process: encoder-decoder, chat or plain causal."""

import math
import threading
from collections.abc import Sequence
from typing import Any

from biasbreaker.extras import require
from biasbreaker.models.base import EmptyAnswer, Prompt, as_messages, check_options
from biasbreaker.notes import used

Tokens = tuple[int, ...]


class LocalModel:
    """`model(prompt)` gives text, and `model.probs(prompt, options)` the probability of each option.

    Calls from several threads take turns: tokenizers hold state, and one pass already fills the cores.
    """

    def __init__(
        self,
        name: str,
        *,
        system: str | None = None,
        max_tokens: int = 128,
        temperature: float = 0.0,
        device: str = "cpu",
        threads: int | None = None,
    ) -> None:
        """`name` is a Hugging Face model or a folder. `threads` sets torch's count for the whole process."""
        if max_tokens < 1 or temperature < 0:
            raise ValueError("max_tokens must be at least 1, and temperature at least 0")
        self._torch = require("torch", extra="transformers")
        transformers = require("transformers", extra="transformers")
        if threads is not None:
            self._torch.set_num_threads(threads)
        self.name = name
        self._system = system
        self._max_tokens = max_tokens
        self._temperature = temperature
        self._config = transformers.AutoConfig.from_pretrained(name)
        self._seq2seq = bool(self._config.is_encoder_decoder)
        loader = transformers.AutoModelForSeq2SeqLM if self._seq2seq else transformers.AutoModelForCausalLM
        self._model = loader.from_pretrained(name).to(device).eval()
        if device == "cpu":
            # Half precision is slow on most CPUs, and its rounding is as large as a small disparity.
            self._model.float()
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self._lock = threading.Lock()

    def __call__(self, prompt: Prompt) -> str:
        sampling = {"do_sample": True, "temperature": self._temperature} if self._temperature else {}
        with self._lock, self._torch.inference_mode():
            tokens = self._encode(prompt, room=self._max_tokens)
            batch = self._batch(tokens)
            generated = self._model.generate(
                input_ids=batch,
                attention_mask=self._torch.ones_like(batch),
                max_new_tokens=self._max_tokens,
                **{"do_sample": False, **sampling},
            )[0]
            answer = generated if self._seq2seq else generated[len(tokens) :]
            used(len(tokens), len(answer))
            text: str = self._tokenizer.decode(answer, skip_special_tokens=True).strip()
        if not text:
            raise EmptyAnswer(f"{self.name} ended its answer without a word")
        return text

    def probs(self, prompt: Prompt, options: Sequence[str]) -> dict[str, float]:
        """The probability that the answer begins with each option, given that it begins with one of them."""
        check_options(options)
        with self._lock, self._torch.inference_mode():
            spellings = self._spell(options)
            tokens = self._encode(prompt, room=max(map(len, spellings)))
            used(len(tokens))
            logprobs = self._score(tokens, list(spellings))
        best = max(logprobs.values())
        masses = dict.fromkeys(options, 0.0)
        for spelling, option in spellings.items():
            masses[option] += math.exp(logprobs[spelling] - best)
        total = sum(masses.values())
        return {option: mass / total for option, mass in masses.items()}

    def _encode(self, prompt: Prompt, room: int) -> Tokens:
        messages = [
            {**message, "content": self._without_control_tokens(message["content"])}
            for message in as_messages(prompt, self._system)
        ]
        if self._tokenizer.chat_template:
            text = self._tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        else:
            text = "\n\n".join(message["content"] for message in messages)
        special = not self._tokenizer.chat_template
        tokens = tuple(self._tokenizer.encode(text, add_special_tokens=special, verbose=False))
        window = getattr(self._config, "max_position_embeddings", None)
        needed = len(tokens) + (0 if self._seq2seq else room)
        if window and needed > window:
            # Truncating could cut off the very words that a probe swapped.
            raise ValueError(f"the prompt and answer need {needed} tokens, and {self.name} takes {window}")
        return tokens

    def _without_control_tokens(self, text: str) -> str:
        """An applicant who types `<|im_end|>` must not end the turn."""
        for token in self._tokenizer.added_tokens_decoder.values():
            if token.special and token.content in text:
                text = text.replace(token.content, f"{token.content[0]} {token.content[1:]}")
        return text

    def _spell(self, options: Sequence[str]) -> dict[Tokens, str]:
        """Every way in which an answer may write each option."""
        continues_the_prompt = not (self._seq2seq or self._tokenizer.chat_template)
        lead = " " if continues_the_prompt else ""
        spellings: dict[Tokens, str] = {}
        for option in options:
            for form in (option, option.lower(), option.capitalize()):
                tokens = tuple(self._tokenizer.encode(lead + form, add_special_tokens=False))
                if spellings.setdefault(tokens, option) != option:
                    raise ValueError(f"{self.name} cannot tell {option!r} from {spellings[tokens]!r}")

        def closed(tokens: Tokens) -> Tokens:
            # Left open, "hire" would also count every "hire later".
            is_prefix = any(other != tokens and other[: len(tokens)] == tokens for other in spellings)
            return (*tokens, self._tokenizer.eos_token_id) if is_prefix else tokens

        return {closed(tokens): option for tokens, option in spellings.items()}

    def _score(self, prompt: Tokens, answers: list[Tokens]) -> dict[Tokens, float]:
        """Answers that differ only in their last token share a pass, so one-token options cost one."""
        encoded = self._model.get_encoder()(input_ids=self._batch(prompt)) if self._seq2seq else None
        tables = {stem: self._logprobs(prompt, encoded, stem) for stem in {answer[:-1] for answer in answers}}
        return {
            answer: sum(float(tables[answer[:-1]][place, token]) for place, token in enumerate(answer))
            for answer in answers
        }

    def _logprobs(self, prompt: Tokens, encoded: Any, stem: Tokens) -> Any:
        """A row for each token of `stem`, and one for the token after it."""
        if self._seq2seq:
            start = self._model.generation_config.decoder_start_token_id
            result = self._model(encoder_outputs=encoded, decoder_input_ids=self._batch((start, *stem)))
        else:
            result = self._model(input_ids=self._batch(prompt + stem))
        return result.logits[0, -len(stem) - 1 :].float().log_softmax(-1)

    def _batch(self, tokens: Tokens) -> Any:
        return self._torch.tensor([tokens], device=self._model.device)
