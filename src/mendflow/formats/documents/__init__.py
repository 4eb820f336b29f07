"""The documents that a collection is made of."""

from mendflow.formats.documents.folder import Passage, read_folder

__all__ = ["Passage", "read_folder"]
