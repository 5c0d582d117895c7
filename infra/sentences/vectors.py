"""A vector for each word, from all-MiniLM-L6-v2 (Apache 2.0), which reads the word by itself."""

import importlib
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from biasbreaker.twins.cues.classifier import Floats

MODEL = "Xenova/all-MiniLM-L6-v2"
WIDTH = 192


def _download(name: str) -> str:
    return str(importlib.import_module("huggingface_hub").hf_hub_download(MODEL, name))


def _tokenizer() -> Any:
    return importlib.import_module("tokenizers").Tokenizer.from_file(_download("tokenizer.json"))


def vocabulary(more: Iterable[str]) -> list[str]:
    """The model's own whole words, and `more`."""
    own = json.loads(Path(_download("tokenizer.json")).read_bytes())["model"]["vocab"]
    return sorted(word for word in {*own, *more} if re.fullmatch("[a-z]+", word))


def embedded(words: list[str], cache: Path) -> Floats:
    """The chief components of each word's vector. `cache` keeps the vectors for the next run."""
    known: dict[str, Floats] = {}
    if cache.exists():
        saved = np.load(cache)
        known = dict(zip(saved["words"].tolist(), saved["vectors"], strict=True))
    if new := sorted(set(words) - set(known), key=len):
        known |= zip(new, _encoded(new), strict=True)
        np.savez(cache, words=list(known), vectors=np.array(list(known.values()), dtype=np.float32))
    vectors = np.array([known[word] for word in words], dtype=np.float32)
    vectors -= vectors.mean(axis=0)
    reduced: Floats = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -WIDTH:]
    reduced /= reduced.std()
    return reduced


def _encoded(words: list[str]) -> Iterable[Floats]:
    tokenizer = _tokenizer()
    tokenizer.enable_padding()
    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(_download("onnx/model.onnx"), options)
    for start in range(0, len(words), 256):
        encoded = tokenizer.encode_batch(words[start : start + 256])
        ids = np.array([each.ids for each in encoded])
        used = np.array([each.attention_mask for each in encoded])
        given = {"input_ids": ids, "attention_mask": used, "token_type_ids": np.zeros_like(ids)}
        sums = (session.run(None, given)[0] * used[:, :, None]).sum(axis=1)
        yield from sums / np.linalg.norm(sums, axis=1, keepdims=True)
