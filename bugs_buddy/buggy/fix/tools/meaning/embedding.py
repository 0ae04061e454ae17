"""Embeds text with a small ONNX sentence model. It runs on this machine, so no code is sent anywhere."""

from __future__ import annotations

import hashlib
import sqlite3
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

from bugs_buddy.core.errors import BadInputError, missing_extra, needs_older_python, quoted, shortened

_USUAL_MODEL = "Xenova/all-MiniLM-L6-v2"
_MOST_TOKENS = 128  # What all-MiniLM-L6-v2 was trained on.
_MOST_CHARS = 2000


class Embedder:
    """Compares texts by their embeddings. Each method blocks."""

    def __init__(self, name: str) -> None:
        """`name` is a folder, or a model on the Hugging Face hub."""
        try:
            import onnxruntime
            from tokenizers import Tokenizer, Truncation
        except ImportError:
            if sys.version_info >= (3, 15):
                raise needs_older_python("ONNX Runtime", "An embedding model") from None
            raise missing_extra("agent", "An embedding model") from None
        try:
            model, vocabulary = _files(name)
            options = onnxruntime.SessionOptions()
            # Idle threads must not spin, since the user's build needs the cores.
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(vocabulary)
            tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
            self._tokenizer = tokenizer.compile()
        except Exception as error:  # Neither library has a class for its errors.
            raise BadInputError(
                f"The embedding model {quoted(name)} did not load ({shortened(str(error).strip(), 200)}). Name "
                f"a folder with model.onnx and tokenizer.json, or one on the Hugging Face hub such as {_USUAL_MODEL}."
            ) from None
        with model.open("rb") as weights:
            self._identity = hashlib.file_digest(weights, "sha256").digest()

    def similarity(self, query: str, texts: Sequence[str]) -> list[float]:
        """Returns each text's cosine with the query. Vectors are cached by hash, in the user's cache folder."""
        wanted, found = self._vector(query), []
        with closing(_cache()) as cache:
            for text in texts:
                key = hashlib.sha256(self._identity + text[:_MOST_CHARS].encode()).digest()
                kept = cache.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone()
                vector = np.frombuffer(kept[0], np.float32) if kept else self._vector(text[:_MOST_CHARS])
                if not kept:
                    cache.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", [key, vector.tobytes()])
                found.append(float(vector @ wanted))
        return found

    def _vector(self, text: str) -> NDArray[np.float32]:
        """Returns the mean of the tokens' vectors, scaled to length 1. On a CPU, batches would be no quicker."""
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {each.name: given[each.name] for each in self._session.get_inputs()})[0][0]
        mean = np.atleast_2d(tokens).mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), np.float32)


def _files(name: str) -> tuple[Path, Path]:
    if (folder := Path(name).expanduser()).is_dir():
        nested = folder / "onnx/model.onnx"
        return nested if nested.exists() else folder / "model.onnx", folder / "tokenizer.json"
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, "onnx/model.onnx")), Path(hf_hub_download(name, "tokenizer.json"))


def _cache() -> sqlite3.Connection:
    """Opens the cache, which saves each vector at once. If the folder cannot be used, it stays in memory."""
    with suppress(OSError, sqlite3.Error):
        return _opened(platformdirs.user_cache_path("bugs-buddy", ensure_exists=True) / "embeddings.sqlite")
    return _opened(":memory:")


def _opened(file: Path | str) -> sqlite3.Connection:
    cache = sqlite3.connect(file, isolation_level=None, timeout=30)
    cache.executescript(
        "PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
    )
    return cache
