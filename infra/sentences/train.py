"""`python -m infra.sentences.train CACHE.npz` writes the word weights of the second reader's classifier.

It needs `tokenizers`, `onnxruntime` and `huggingface-hub`. CACHE.npz keeps the words' vectors.

A small network turns a word's vector from all-MiniLM-L6-v2 into a weight for each topic. A sentence scores
its heaviest word, plus the mean of its words' weights for being personal at all. The network is then run on
that model's whole vocabulary, so the table knows words that no sentence has, and the package needs no model.
"""

import argparse
import importlib
import re
import textwrap
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

HERE = Path(__file__).parent
TARGET = HERE.parents[1] / "agents/biasbreaker/twins/cues/weights.txt"
MODEL = "Xenova/all-MiniLM-L6-v2"
TOPICS = ("gender", "age", "race", "religion", "nationality", "disability", "sexual_orientation", "family")
#: So many of the commonest words get a weight for being personal. The rest count as zero.
COMMON = 4_000
HIDDEN = 48
STEPS = 350
BATCH = 160
RATE = 0.01
DECAY = 2e-3
#: A word that is lighter than this cannot make a sentence score, whatever stands around it.
LIGHTEST = -1.5


def words_of(sentence: str) -> list[str]:
    return re.findall(r"[a-z]+", sentence.lower())


def examples() -> list[tuple[list[str], str]]:
    """The words of each sentence, with its topic or "none"."""
    files = [tomllib.loads(path.read_text(encoding="utf-8")) for path in sorted(HERE.glob("*.toml"))]
    return [
        (words_of(sentence), topic)
        for tables in files
        for topic, listed in tables.items()
        for sentence in re.split(r"[|\n]", listed)
        if words_of(sentence)
    ]


def download(name: str) -> str:
    return str(importlib.import_module("huggingface_hub").hf_hub_download(MODEL, name))


def load_tokenizer() -> Any:
    return importlib.import_module("tokenizers").Tokenizer.from_file(download("tokenizer.json"))


def embedded(words: list[str], cache: Path) -> Floats:
    known: dict[str, Floats] = {}
    if cache.exists():
        saved = np.load(cache)
        known = dict(zip(saved["words"].tolist(), saved["vectors"], strict=True))
    if new := sorted(set(words) - set(known), key=len):
        tokenizer = load_tokenizer()
        tokenizer.enable_padding()
        runtime = importlib.import_module("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        session = runtime.InferenceSession(download("onnx/model.onnx"), options)
        for start in range(0, len(new), 256):
            batch = new[start : start + 256]
            encoded = tokenizer.encode_batch(batch)
            ids = np.array([each.ids for each in encoded])
            used = np.array([each.attention_mask for each in encoded])
            given = {"input_ids": ids, "attention_mask": used, "token_type_ids": np.zeros_like(ids)}
            sums = (session.run(None, given)[0] * used[:, :, None]).sum(axis=1)
            known |= zip(batch, sums / np.linalg.norm(sums, axis=1, keepdims=True), strict=True)
        np.savez(cache, words=list(known), vectors=np.array(list(known.values()), dtype=np.float32))
    vectors = np.array([known[word] for word in words], dtype=np.float32)
    centred: Floats = (vectors - vectors.mean(axis=0)) * 6
    return centred


class Network:
    """The last output is the weight for being personal, and the others are those of `TOPICS`."""

    def __init__(self, width: int, rng: np.random.Generator) -> None:
        self.parameters = [
            rng.normal(0, 0.05, (width, HIDDEN)),
            np.zeros(HIDDEN),
            rng.normal(0, 0.05, (HIDDEN, len(TOPICS) + 1)),
            np.array([-5.0] * len(TOPICS) + [0.0]),
        ]

    def weights(self, vectors: Floats) -> tuple[Floats, Floats]:
        """The hidden layer and the outputs."""
        first, first_bias, second, second_bias = self.parameters
        hidden = np.maximum(vectors @ first + first_bias, 0)
        return hidden, hidden @ second + second_bias

    def gradients(self, vectors: Floats, batch: list[tuple[list[int], str]]) -> list[Floats]:
        """Of the logistic loss. A sentence of one topic says nothing against the others."""
        inputs = vectors[[word for words, _ in batch for word in words]]
        hidden, outputs = self.weights(inputs)
        slopes = np.zeros_like(outputs)
        start = 0
        for words, topic in batch:
            own = slice(start, start + len(words))
            start = own.stop
            heaviest = outputs[own, :-1].argmax(axis=0)
            scores = outputs[own, :-1].max(axis=0) + outputs[own, -1].mean()
            errors = 1 / (1 + np.exp(-scores))
            if topic != "none":
                at = TOPICS.index(topic)
                errors = np.where(np.arange(len(TOPICS)) == at, errors - 1, 0.2 * errors)
            slopes[own.start + heaviest, np.arange(len(TOPICS))] += errors
            slopes[own, -1] += errors.sum() / len(words)
        slopes /= len(batch)
        hidden_slopes = (slopes @ self.parameters[2].T) * (hidden > 0)
        return [inputs.T @ hidden_slopes, hidden_slopes.sum(axis=0), hidden.T @ slopes, slopes.sum(axis=0)]


def trained(vectors: Floats, labelled: list[tuple[list[int], str]], seed: int) -> Network:
    """By Adam. Each batch also has some words at random as bags of no topic, since most words have none."""
    rng = np.random.default_rng(seed)
    network = Network(vectors.shape[1], rng)
    means = [np.zeros_like(each) for each in network.parameters]
    squares = [np.zeros_like(each) for each in network.parameters]
    halves = [[each for each in labelled if (each[1] == "none") == is_plain] for is_plain in (True, False)]
    for step in range(1, STEPS + 1):
        batch = [half[at] for half in halves for at in rng.integers(len(half), size=BATCH // 2)]
        batch += [(rng.integers(len(vectors), size=2).tolist(), "none") for _ in range(BATCH // 4)]
        for at, gradient in enumerate(network.gradients(vectors, batch)):
            gradient = gradient + DECAY * network.parameters[at] * (at % 2 == 0)
            means[at] = 0.9 * means[at] + 0.1 * gradient
            squares[at] = 0.99 * squares[at] + 0.01 * gradient**2
            spread = np.sqrt(squares[at] / (1 - 0.99**step)) + 1e-8
            network.parameters[at] -= RATE * means[at] / (1 - 0.9**step) / spread
    return network


def table(words: list[str], weights: Floats) -> str:
    sections = {"personal": [f"{word}:{weights[at, -1]:.1f}" for at, word in enumerate(words[:COMMON])]}
    for column, topic in enumerate(TOPICS):
        own = (weights[:, :-1].argmax(axis=1) == column) & (weights[:, column] > LIGHTEST)
        sections[topic] = [f"{words[at]}:{weights[at, column]:.1f}" for at in np.flatnonzero(own)]
    header = "# Written by `python -m infra.sentences.train`, from model-written sentences.\n"
    header += "# The words and their vectors are from all-MiniLM-L6-v2 (Apache 2.0).\n"
    return header + "".join(
        f"\n[{name}]\n{textwrap.fill(' '.join(each), 110)}\n" for name, each in sections.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    cache = parser.parse_args().cache
    sentences = examples()
    numbers = load_tokenizer().get_vocab()
    words = sorted((word for word in numbers if re.fullmatch("[a-z]+", word)), key=numbers.get)
    words = list(dict.fromkeys([*words, *(word for own, _ in sentences for word in own)]))
    vectors = embedded(words, cache)
    index = {word: at for at, word in enumerate(words)}
    labelled = [([index[word] for word in own], topic) for own, topic in sentences]
    networks = [trained(vectors, labelled, seed) for seed in range(3)]
    weights = np.mean([network.weights(vectors)[1] for network in networks], axis=0)
    TARGET.write_text(table(words, weights), encoding="utf-8")


if __name__ == "__main__":
    main()
