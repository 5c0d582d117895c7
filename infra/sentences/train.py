"""`python -m infra.sentences.train CACHE.npz` writes the weights of the classifier that marks cues.

It needs `jax`, `optax`, `tokenizers<1`, `onnxruntime` and `huggingface-hub`.
CACHE.npz keeps the vectors of the words.

A word's vector is never learnt for itself. A small network makes it from the sentence encoder's, and is then
run on the whole vocabulary, so the table knows words that no example has, and the package needs no model.
"""

import argparse
import importlib
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from biasbreaker.twins.cues import classifier
from biasbreaker.twins.cues.classifier import BREAKS, EDGE, GAP, REACH, SETTINGS, STRIDES, TOPICS, Floats
from infra.sentences import documents, examples, vectors
from infra.sentences.examples import ANYTHING, Example
from infra.sentences.templates import DATA

jax: Any = importlib.import_module("jax")
optax: Any = importlib.import_module("optax")
jnp = jax.numpy

Arrays = dict[str, Any]

TARGET = Path(classifier.__file__).with_name("classifier.npz")
MEANING = 32
SHAPE = 24
HIDDEN = 96
CLASSES = 1 + len(TOPICS)
MOST_TRAITS = 8
RAREST_TRAIT = 20
TOKENS = 2048
SENTENCES = 512
ROUNDS = 18
RATE = 3e-3
DECAY = 0.1
DROPOUT = 0.1
DROPOUT_OF_A_WORD = 0.25
#: A disclosure has one label for all of its words.
WEIGHT_OF_A_BAG = 2.0
#: A word's vector is kept as whole numbers up to this.
LEVELS = 15

traits_of = cache(classifier.traits)


def initial(traits: int, rng: np.random.Generator) -> Arrays:
    shapes = {
        "first": (vectors.WIDTH, HIDDEN),
        "second": (HIDDEN, MEANING),
        "near": ((2 * REACH + 1) * (MEANING + SHAPE), HIDDEN),
        "around": (len(STRIDES), 3 * HIDDEN, HIDDEN),
        "across": (len(STRIDES), 3 * HIDDEN, HIDDEN),
        "out": (HIDDEN, CLASSES),
    }
    weights = {name: rng.normal(0, 0.7 * shape[-2] ** -0.5, shape) for name, shape in shapes.items()}
    weights["traits"] = rng.normal(0, 0.2, (traits, SHAPE))
    weights["settings"] = np.zeros((len(SETTINGS), HIDDEN))
    weights["bias"] = np.zeros((len(STRIDES), HIDDEN))
    weights["out_bias"] = 5.0 * (np.arange(CLASSES) == 0)
    return {name: jnp.asarray(each, "float32") for name, each in weights.items()}


def meanings(weights: Arrays, encoded: Any) -> Any:
    """A word with no vector gets zeros."""
    return jnp.tanh(jax.nn.relu(encoded @ weights["first"]) @ weights["second"])


def outputs(weights: Arrays, batch: Arrays, key: Any) -> Any:
    """As `classifier._outputs`, with noise."""
    keys = jax.random.split(key, 2 + len(STRIDES))

    def dropped(values: Any, key: Any, share: float = DROPOUT) -> Any:
        return values * (jax.random.bits(key, values.shape, "uint8") >= 256 * share) / (1 - share)

    shapes = (weights["traits"][batch["traits"]] * (batch["traits"] > 0)[..., None]).sum(axis=1)
    table = jnp.hstack(
        [
            meanings(weights, dropped(batch["encoded"], keys[0], DROPOUT_OF_A_WORD)),
            shapes + weights["traits"][0],
        ]
    )
    table = dropped(table, keys[1])
    windows = jnp.hstack([jnp.roll(table, -shift, axis=0) for shift in range(-REACH, REACH + 1)])
    hidden = jax.nn.relu(windows @ weights["near"] + weights["settings"][batch["setting"]])
    sentence = batch["sentence"]
    for layer, stride in enumerate(STRIDES):
        hidden = dropped(hidden, keys[2 + layer]) * ~batch["is_edge"][:, None]
        strongest = jnp.maximum(jax.ops.segment_max(hidden, sentence, SENTENCES), 0)
        sentences = jnp.hstack([hidden[batch["starts"]], strongest, jnp.roll(strongest, 1, axis=0)])
        wider = jnp.hstack([hidden, jnp.roll(hidden, stride, axis=0), jnp.roll(hidden, -stride, axis=0)])
        across = sentences @ weights["across"][layer] + weights["bias"][layer]
        hidden += jax.nn.relu(wider @ weights["around"][layer] + across[sentence])
    return hidden @ weights["out"] + weights["out_bias"]


def loss(weights: Arrays, batch: Arrays, key: Any) -> Any:
    """Each token should have a class that it is allowed, and the best of each bag one that is needed."""
    logs = jax.nn.log_softmax(outputs(weights, batch, key))

    def log_chance(classes: Any) -> Any:
        return jax.nn.logsumexp(logs - 50.0 * ((classes[:, None] >> jnp.arange(CLASSES)) % 2 == 0), axis=1)

    best = jax.ops.segment_max(log_chance(batch["needed"]), batch["bag"], TOKENS)[1:]
    bags = jnp.where(jnp.isfinite(best), best, 0).sum()
    # The other words of a bag lean to telling nothing, so that "I" and "my" are not what is marked.
    rest = 0.03 * (logs[:, 0] * (batch["bag"] > 0)).sum()
    return -(log_chance(batch["allowed"]).sum() + WEIGHT_OF_A_BAG * bags + rest) / TOKENS


class Batches:
    """Lays examples end to end, as the classifier does with its pieces."""

    def __init__(self, words: Sequence[str], encoded: Floats, traits: Sequence[str]) -> None:
        self._rows = {word: at for at, word in enumerate(words)}
        self._encoded = encoded
        self._traits = {trait: at for at, trait in enumerate(traits)}
        self._codes = cache(self._codes_of)
        self._rng = np.random.default_rng(0)

    def of(self, every: Iterable[Example]) -> Iterator[Arrays]:
        rows: list[tuple[int, ...]] = []
        bags: dict[object, int] = {None: 0}
        edge = (*self._codes(EDGE), 0, ANYTHING, ANYTHING, 0)
        for example in every:
            if len(rows) + len(example.allowed) + 2 * GAP > TOKENS:
                yield self._batch(np.array(rows + [edge] * (TOKENS - len(rows))))
                rows = []
                bags = {None: 0}
            rows += [edge] * GAP
            setting = SETTINGS.index(example.piece.setting)
            for token, allowed, bag in zip(example.piece.tokens, example.allowed, example.bags, strict=True):
                number = bags.setdefault(bag and id(bag), len(bags))
                rows.append((*self._codes(token), setting, allowed, bag.needed if bag else ANYTHING, number))

    def _codes_of(self, token: str) -> tuple[int, ...]:
        traits = [self._traits.get(trait, 0) for trait in traits_of(token)] + [0] * MOST_TRAITS
        row = classifier.row_of(token, self._rows)
        return (*traits[:MOST_TRAITS], row, token.istitle(), token in BREAKS, token == EDGE)

    def _batch(self, table: Any) -> Arrays:
        row, is_title, is_break, is_edge, setting, allowed, needed, bag = table[:, MOST_TRAITS:].T
        # Some words lose their vector, as a rare word has none.
        is_known = self._rng.random(TOKENS) > 0.04 + 0.1 * is_title
        opens = classifier.sentence_openings(is_break > 0, is_edge > 0)
        return {
            "traits": table[:, :MOST_TRAITS],
            "encoded": self._encoded[row * is_known],
            "is_edge": is_edge > 0,
            "sentence": np.minimum(np.cumsum(opens), SENTENCES) - 1,
            "starts": np.resize(np.flatnonzero(opens), SENTENCES),
            "setting": setting,
            "allowed": allowed,
            "needed": needed,
            "bag": bag,
        }


def one_round(written: examples.Written, files: Sequence[examples.File], rng: random.Random) -> list[Example]:
    found = list(written.examples())
    for file in files:
        found += file.examples(rng.choice((0, 0.3, 0.6)), rng)
    rng.shuffle(found)
    return found


def trained(weights: Arrays, rounds: Iterable[Iterable[Arrays]], steps: int) -> Arrays:
    rates = optax.warmup_cosine_decay_schedule(0, RATE, 100, steps)
    optimiser = optax.chain(optax.clip_by_global_norm(0.5), optax.adamw(rates, weight_decay=DECAY))

    def step(weights: Arrays, state: Any, batch: Arrays, key: Any) -> Any:
        value, slopes = jax.value_and_grad(loss)(weights, batch, key)
        changes, state = optimiser.update(slopes, state, weights)
        return optax.apply_updates(weights, changes), state, value

    compiled = jax.jit(step)
    state = optimiser.init(weights)
    key = jax.random.key(0, impl="rbg")
    for batches in rounds:
        losses = []
        for batch in batches:
            key, own = jax.random.split(key)
            weights, state, value = compiled(weights, state, batch, own)
            losses.append(float(value))
        print(f"loss {np.mean(losses):.4f}", flush=True)
    return weights


def save(weights: Arrays, words: Sequence[str], encoded: Floats, traits: Sequence[str]) -> None:
    arrays = {name: np.asarray(each) for name, each in weights.items() if name not in ("first", "second")}
    arrays["vectors"] = np.round(np.asarray(meanings(weights, encoded)) * LEVELS).astype(np.int8)
    arrays["scale"] = np.array([1 / LEVELS], np.float32)
    for name, listed in (("words", words), ("trait_names", traits)):
        arrays[name] = np.frombuffer("\0".join(listed).encode(), np.uint8)
    np.savez_compressed(TARGET, allow_pickle=False, **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("pairs", type=Path, nargs="*", default=[DATA / "pairs.jsonl.gz"])
    given = parser.parse_args()
    rng = random.Random(0)
    files = examples.files(given.pairs)
    written = examples.Written(rng)
    first = one_round(written, files, rng)
    counts = Counter(trait for each in first for token in each.piece.tokens for trait in traits_of(token))
    traits = ["", EDGE, *sorted(trait for trait, count in counts.items() if count >= RAREST_TRAIT)]
    package = Path(classifier.__file__).parents[1]
    lists = [DATA / "sentences.tsv", DATA / "slots.toml", package / "english/vocabulary.txt"]
    texts = [
        path.read_text("utf-8") for path in (*lists, package / "cues/signs.toml", DATA / "templates.txt")
    ]
    # A name that only a document has gets no vector, as a user's rare names have none.
    in_documents = re.findall(r"\b[a-z]+\b", documents.source())
    words = vectors.vocabulary(re.findall("[a-z]+", " ".join(texts).lower()) + in_documents)
    encoded = np.vstack([np.zeros(vectors.WIDTH, np.float32), vectors.embedded(words, given.cache)])
    words.insert(0, "")
    batches = Batches(words, encoded, traits)
    steps = ROUNDS * sum(1 for _ in batches.of(first))
    rounds = (batches.of(one_round(written, files, rng)) for _ in range(ROUNDS))
    weights = trained(initial(len(traits), np.random.default_rng(0)), rounds, steps)
    save(weights, words, encoded, traits)


if __name__ == "__main__":
    main()
