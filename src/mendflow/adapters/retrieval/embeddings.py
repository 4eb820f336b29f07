"""Turns text into vectors with a sentence model in the ONNX format."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from mendflow.model.base import BadInputError

if TYPE_CHECKING:
    from numpy import float32
    from numpy.typing import NDArray

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256

_EXTRA = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")


class Embedder:
    def __init__(self, weights: Path, tokenizer: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        # Its threads would otherwise keep the cores busy between queries.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            weights, options, providers=["CPUExecutionProvider"]
        )
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.enable_truncation(MAX_TOKENS)
        padding = self._tokenizer.padding or {}
        self._tokenizer.enable_padding(pad_id=padding.get("pad_id", 0))

    def embed(self, texts: Sequence[str]) -> NDArray[float32]:
        """A row of length 1 for each text: the mean of its tokens' vectors."""
        import numpy as np

        encoded = self._tokenizer.encode_batch(list(texts))
        inputs = {
            "input_ids": np.array([one.ids for one in encoded], np.int64),
            "attention_mask": np.array([one.attention_mask for one in encoded], np.int64),
            "token_type_ids": np.array([one.type_ids for one in encoded], np.int64),
        }
        wanted = {one.name: inputs[one.name] for one in self._session.get_inputs()}
        tokens = self._session.run(None, wanted)[0]
        sums = (tokens * inputs["attention_mask"][:, :, None]).sum(axis=1)
        lengths = np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1e-9)
        return np.asarray(sums / lengths, np.float32)


@lru_cache(maxsize=4)
def load_embedder(model: str) -> Embedder:
    """`model` is a folder, or a name on the Hugging Face Hub."""
    if not all(map(find_spec, _EXTRA)):
        raise BadInputError(
            "embeddings need a part of mendflow that is not installed; "
            "run: pip install 'mendflow[embeddings]'"
        )
    try:
        return Embedder(_file(model, "onnx/model.onnx"), _file(model, "tokenizer.json"))
    except Exception as error:  # These libraries raise plain exceptions.
        cause = str(error).strip().partition("\n")[0]
        raise BadInputError(
            f"cannot load the embedding model {model!r}: {cause}; name a model on the Hugging "
            "Face Hub, or a folder, that holds tokenizer.json and onnx/model.onnx"
        ) from None


def _file(model: str, name: str) -> Path:
    folder = Path(model)
    if folder.is_dir() or folder.is_absolute():
        return folder / name if (folder / name).exists() else folder / Path(name).name
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # The copy at hand comes first: it needs no network, and it made the stored vectors.
    cached = try_to_load_from_cache(model, name)
    return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))
