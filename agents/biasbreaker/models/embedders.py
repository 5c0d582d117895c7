"""Sentence embedders that run in this process, on ONNX Runtime or on torch."""

import threading
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasbreaker.extras import require
from biasbreaker.models.base import check_texts


class _MeanPooled(ABC):
    """Averages over the whole text, a window at a time: truncation would hide a biased ending."""

    def __init__(self, name: str, tokenizer: Any, window: int) -> None:
        if window < 8:
            raise ValueError(f"window must be at least 8 tokens, not {window}")
        self.name = name
        self._tokenizer = tokenizer
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(window)
        self._lock = threading.Lock()

    def __call__(self, texts: list[str]) -> list[list[float]]:
        check_texts(texts)
        with self._lock:
            vectors = {text: self._embed(text) for text in set(texts)}
        return [vectors[text].tolist() for text in texts]

    def _embed(self, text: str) -> NDArray[np.float64]:
        first = self._tokenizer.encode(text)
        tokens = np.concatenate([self._token_vectors(window.ids) for window in (first, *first.overflowing)])
        mean: NDArray[np.float64] = tokens.mean(axis=0, dtype=np.float64)
        return mean / np.linalg.norm(mean)

    @abstractmethod
    def _token_vectors(self, ids: list[int]) -> Any: ...


class OnnxEmbedder(_MeanPooled):
    """`name` is a Hugging Face model or a folder, holding `tokenizer.json` and `file`. Needs no torch."""

    def __init__(
        self,
        name: str = "Xenova/all-MiniLM-L6-v2",
        *,
        file: str = "onnx/model.onnx",
        window: int = 256,
        threads: int = 1,
    ) -> None:
        runtime = require("onnxruntime", extra="onnx")
        tokenizer = require("tokenizers", extra="onnx").Tokenizer.from_file(_locate(name, "tokenizer.json"))
        super().__init__(f"{name}/{file}", tokenizer, window)
        settings = runtime.SessionOptions()
        settings.intra_op_num_threads = threads
        self._session = runtime.InferenceSession(_locate(name, file), settings, ["CPUExecutionProvider"])

    def _token_vectors(self, ids: list[int]) -> Any:
        batch = np.array([ids], dtype=np.int64)
        known = {"input_ids": batch, "attention_mask": np.ones_like(batch), "token_type_ids": batch * 0}
        feed = {wanted.name: known[wanted.name] for wanted in self._session.get_inputs()}
        return self._session.run(None, feed)[0][0]


class LocalEmbedder(_MeanPooled):
    """A transformers encoder, by its Hugging Face name or its folder."""

    def __init__(
        self, name: str = "sentence-transformers/all-MiniLM-L6-v2", *, window: int = 256, device: str = "cpu"
    ) -> None:
        self._torch = require("torch", extra="transformers")
        transformers = require("transformers", extra="transformers")
        super().__init__(name, transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer, window)
        self._model = transformers.AutoModel.from_pretrained(name).to(device).eval()

    def _token_vectors(self, ids: list[int]) -> Any:
        with self._torch.inference_mode():
            result = self._model(input_ids=self._torch.tensor([ids], device=self._model.device))
        return result.last_hidden_state[0].float().cpu().numpy()


def _locate(name: str, file: str) -> str:
    if not Path(name).is_dir():
        return str(require("huggingface_hub", extra="onnx").hf_hub_download(name, file))
    if not (path := Path(name, file)).is_file():
        raise FileNotFoundError(f"the model folder {name} has no {file}")
    return str(path)
