"""The limits on one expression. Each is explained in docs/expressions.md."""

from mendflow.model import limits

SOURCE_CHARACTERS = 50_000
SOURCE_DEPTH = 100

# Work is counted and never timed, so that a resumed run passes or fails as the first one did.
WORK = 6_000_000

# Above the limit on a stored value, so that the largest input can still be worked on.
TEXT_CHARACTERS = 2 * limits.VALUE_BYTES
LIST_ITEMS = 5_000_000
INTEGER_BITS = 4_096
KEYS_PER_HASH = 32
VALUE_DEPTH = limits.VALUE_DEPTH
