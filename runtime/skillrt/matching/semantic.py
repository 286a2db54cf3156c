"""Semantic similarity from a small sentence model. This requires the `semantic` extra."""

import os
from functools import cache
from typing import Any

from ..base.errors import SkillError
from .tables import Tables

try:
    import numpy
    import onnxruntime
    from tokenizers import Tokenizer, Truncation
except ImportError as error:
    raise SkillError(
        f"semantic matching needs {error.name}",
        "install skillc with its `semantic` extra, or index again without --semantic",
    ) from None

MODEL = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384
MAX_TOKENS = 256
_FILES = ("tokenizer.json", "onnx/model.onnx")


def _get_model_paths() -> list[str]:
    if directory := os.environ.get("SKILLC_MODEL_DIR"):
        return [os.path.join(directory, name) for name in _FILES]
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # A cached file is used without a network request for its latest revision.
    cached_paths = [try_to_load_from_cache(MODEL, name) for name in _FILES]
    return [
        path if isinstance(path, str) else hf_hub_download(MODEL, name)
        for name, path in zip(_FILES, cached_paths, strict=True)
    ]


@cache
def _load_model() -> tuple[Any, Any]:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Texts are short; more threads would only spin.
    try:
        tokenizer_path, model_path = _get_model_paths()
        tokenizer = Tokenizer.from_file(tokenizer_path)
        session = onnxruntime.InferenceSession(model_path, options, ["CPUExecutionProvider"])
    except Exception as error:  # The three libraries share no narrower class.
        raise SkillError(
            f"cannot load the model {MODEL}: {error}",
            f"go online, or set SKILLC_MODEL_DIR to a directory with {' and '.join(_FILES)}",
        ) from None
    tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=MAX_TOKENS)
    return tokenizer.compile(), session


def _embed_text(text: str) -> Any:
    """Return the unit-length embedding of `text`."""
    tokenizer, session = _load_model()
    ids = numpy.array([tokenizer.encode(text.encode(errors="replace").decode()).ids], numpy.int64)
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    vector = session.run(None, inputs)[0][0].mean(axis=0)
    return vector / numpy.linalg.norm(vector)


def encode_vector(text: str) -> bytes:
    """Return the embedding of `text`, quantized to one signed byte for each dimension."""
    vector = _embed_text(text)
    return bytes((vector * (127 / abs(vector).max())).round().astype(numpy.int8))


def compute_cosines(tables: Tables, text: str) -> list[float]:
    """Return each skill's cosine similarity to `text`, by skill index."""
    if tables.model != MODEL or len(tables.vectors) != tables.count * DIMENSIONS:
        raise tables.corruption_error
    stored = numpy.frombuffer(tables.vectors, numpy.int8).reshape(-1, DIMENSIONS)
    vectors = stored.astype(numpy.float32)
    cosines: list[float] = (
        vectors @ _embed_text(text) / numpy.linalg.norm(vectors, axis=1)
    ).tolist()
    return cosines
