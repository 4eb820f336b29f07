"""What a person is told when a port cannot be had."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from mendflow.model.base import BadInputError


@contextmanager
def taking_port(host: str, port: int, flag: str) -> Iterator[None]:
    """`flag` is the one that chooses another."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise BadInputError(f"{host}:{port}: {cause}; choose another with {flag}") from None
