"""Collections of documents: building, storing and searching them."""

from mendflow.adapters.retrieval.collection import build_collection
from mendflow.adapters.retrieval.embeddings import DEFAULT_MODEL
from mendflow.adapters.retrieval.search import Search
from mendflow.adapters.retrieval.stores import CollectionStore, FolderStore

__all__ = ["DEFAULT_MODEL", "CollectionStore", "FolderStore", "Search", "build_collection"]
