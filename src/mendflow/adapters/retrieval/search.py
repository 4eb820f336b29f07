"""Answers `retrieve` steps from stored collections."""

import asyncio
from collections import defaultdict

from mendflow.adapters.retrieval.collection import VECTOR_TYPE, Vectors, parse_collection
from mendflow.adapters.retrieval.embeddings import load_embedder
from mendflow.adapters.retrieval.stores import CollectionStore
from mendflow.model.base import BadInputError, Json
from mendflow.model.failures import StepError
from mendflow.model.lexical import LexicalIndex, best

QUERY_CHARACTERS = 100_000
# Rank fusion gives a passage 1 / (RANK_OFFSET + rank) from each ranking that holds it.
RANK_OFFSET = 60
CANDIDATES = 100


class Search:
    def __init__(self, store: CollectionStore) -> None:
        self._store = store
        self._indexes: dict[str, tuple[str, asyncio.Task[_Index]]] = {}

    async def search(self, collection: str, query: str, top: int) -> list[dict[str, Json]]:
        try:
            index = await self._index(collection)
        except (BadInputError, OSError) as error:
            raise StepError(
                "collection",
                f"the collection {collection!r} cannot be searched: {error}",
                details={"collection": collection},
            ) from None
        return await asyncio.to_thread(index.search, query[:QUERY_CHARACTERS], top)

    async def _index(self, name: str) -> "_Index":
        revision = await self._store.revision(name)
        if revision is None:
            self._indexes.pop(name, None)
            raise StepError(
                "unknown_collection",
                f"there is no collection {name!r}; make it with `mendflow index {name} FOLDER`",
                details={"collection": name},
            )
        loaded, loading = self._indexes.get(name, (None, None))
        if loading is None or loaded != revision or _has_failed(loading):
            loading = asyncio.create_task(self._load(name))
            self._indexes[name] = revision, loading
        # Others wait for the same index, and a step that timed out will want it again.
        return await asyncio.shield(loading)

    async def _load(self, name: str) -> "_Index":
        return await asyncio.to_thread(_Index, await self._store.read(name))


def _has_failed(task: "asyncio.Task[_Index]") -> bool:
    return task.done() and (task.cancelled() or task.exception() is not None)


class _Index:
    def __init__(self, data: bytes) -> None:
        collection = parse_collection(data)
        self._passages = collection.passages
        self._words = LexicalIndex(passage.text for passage in self._passages)
        vectors = collection.vectors
        self._meanings = _VectorIndex(vectors, len(self._passages)) if vectors else None

    def search(self, query: str, top: int) -> list[dict[str, Json]]:
        if self._meanings and query.strip():
            depth = max(top, CANDIDATES)
            by_words = [number for number, _ in self._words.search(query, depth)]
            found = best(_fuse(by_words, self._meanings.search(query, depth)), top)
        else:
            found = self._words.search(query, top)
        return [
            {**self._passages[number]._asdict(), "score": float(f"{score:.6g}")}
            for number, score in found
        ]


class _VectorIndex:
    def __init__(self, vectors: Vectors, passages: int) -> None:
        self._embedder = load_embedder(vectors.model)
        import numpy as np

        probe = self._embedder.embed(["probe"]).astype(VECTOR_TYPE)
        if len(vectors.data) != passages * probe.nbytes:
            raise BadInputError(
                f"its vectors do not fit the model {vectors.model!r}; index its folder again"
            )
        self._rows = np.frombuffer(vectors.data, VECTOR_TYPE).astype(np.float32)
        self._rows = self._rows.reshape(passages, probe.size)

    def search(self, query: str, top: int) -> list[int]:
        similarities = self._rows @ self._embedder.embed([query])[0]
        return [int(number) for number in (-similarities).argsort(kind="stable")[:top]]


def _fuse(*rankings: list[int]) -> dict[int, float]:
    scores: dict[int, float] = defaultdict(float)
    for ranking in rankings:
        for rank, number in enumerate(ranking, 1):
            scores[number] += 1 / (RANK_OFFSET + rank)
    return scores
