"""The messages that every contender gets: a seeded draw of BANKING77's intents, cut in two."""

import json
from pathlib import Path
from random import Random
from typing import NamedTuple

INTENTS, SEEN_EACH = 8, 10
TASK = "Label the bank customer's message with its intent."


class Messages(NamedTuple):
    intents: list[str]
    seen: list[dict[str, str]]
    unseen: list[dict[str, str]]


def draw(folder: Path, seed: int = 0) -> Messages:
    files = (folder / "train.jsonl", folder / "dev.jsonl")
    rows = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    intents = sorted(Random(seed).sample(sorted({row["label"] for row in rows}), INTENTS))
    groups = [[row for row in rows if row["label"] == intent] for intent in intents]
    # One of each intent in turn, so that any leading part is balanced too.
    dealt = [row for rank in zip(*groups, strict=False) for row in rank]
    return Messages(intents, dealt[: INTENTS * SEEN_EACH], dealt[INTENTS * SEEN_EACH :])
