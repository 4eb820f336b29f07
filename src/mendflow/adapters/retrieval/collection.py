"""The stored form of a collection: its passages and, if asked for, their vectors."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import ConfigDict, ValidationError

from mendflow.adapters.retrieval.embeddings import Embedder, load_embedder
from mendflow.formats.documents import Passage, read_folder
from mendflow.model.base import BadInputError, Record

FORMAT_VERSION = 1
VECTOR_TYPE = "<f2"
_BATCH = 16


class Vectors(Record):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    model: str
    data: bytes
    """A row of VECTOR_TYPE for each passage."""


class _Versioned(Record):
    version: int


class Collection(_Versioned):
    passages: list[Passage]
    vectors: Vectors | None = None


def build_collection(
    folder: Path | str,
    *,
    embeddings: str | None = None,
    progress: Callable[[str], None] = lambda line: None,
) -> bytes:
    """Blocks until done. `progress` gets lines for a person, among them each file left out."""
    if embeddings and Path(embeddings).expanduser().is_dir():
        embeddings = str(Path(embeddings).expanduser().resolve())
    passages = read_folder(Path(folder), progress)
    vectors = None
    if embeddings:
        progress(f"loading the model {embeddings}")
        data = _embed(load_embedder(embeddings), [one.text for one in passages], progress)
        vectors = Vectors(model=embeddings, data=data)
    collection = Collection(version=FORMAT_VERSION, passages=passages, vectors=vectors)
    return collection.model_dump_json().encode()


def _embed(embedder: Embedder, texts: Sequence[str], progress: Callable[[str], None]) -> bytes:
    # A batch is padded to its longest text, so like lengths go together.
    order = sorted(range(len(texts)), key=lambda number: len(texts[number]))
    rows: dict[int, bytes] = {}
    for start in range(0, len(order), _BATCH):
        batch = order[start : start + _BATCH]
        vectors = embedder.embed([texts[number] for number in batch]).astype(VECTOR_TYPE)
        rows.update(zip(batch, (row.tobytes() for row in vectors), strict=True))
        if len(rows) % (_BATCH * 16) == 0 or len(rows) == len(texts):
            progress(f"embedded {len(rows):,} of {len(texts):,} passages")
    return b"".join(rows[number] for number in range(len(texts)))


def parse_collection(data: bytes) -> Collection:
    try:
        version = _Versioned.model_validate_json(data).version
        if version > FORMAT_VERSION:
            raise BadInputError(
                f"it has format version {version}, and this mendflow reads up to "
                f"{FORMAT_VERSION}; upgrade mendflow, or index the folder again with this one"
            )
        return Collection.model_validate_json(data)
    except ValidationError:
        raise BadInputError("it is damaged; index its folder again") from None
