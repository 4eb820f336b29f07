"""Compares lexical with hybrid search on BANKING77.

Each message of train.jsonl becomes a document, and each of dev.jsonl a query. A passage is a hit
if its message has the query's intent.

    python benchmarks/retrieval.py FOLDER
"""

import argparse
import asyncio
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from mendflow.adapters.retrieval import DEFAULT_MODEL, FolderStore, Search, build_collection

TOP = 4


def read_rows(file: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


async def measure(scratch: Path, queries: list[dict[str, str]], model: str | None) -> str:
    store = FolderStore(scratch / "collections")
    data = build_collection(
        scratch / "documents", embeddings=model, progress=lambda line: print(line, file=sys.stderr)
    )
    await store.write("banking", data)
    search = Search(store)
    first, among, seconds = 0, 0, []
    for query in queries:
        started = time.perf_counter()
        found = await search.search("banking", query["text"], TOP)
        seconds.append(time.perf_counter() - started)
        labels = [Path(passage["source"]).parent.name for passage in found]
        first += labels[:1] == [query["label"]]
        among += query["label"] in labels
    return (
        f"| {'hybrid' if model else 'lexical'} | {first / len(queries):.1%} "
        f"| {among / len(queries):.1%} | {statistics.median(seconds) * 1000:.1f} ms |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds train.jsonl and dev.jsonl: {text, label}")
    folder = parser.parse_args().folder
    documents, queries = read_rows(folder / "train.jsonl"), read_rows(folder / "dev.jsonl")
    with tempfile.TemporaryDirectory() as scratch:
        for number, row in enumerate(documents):
            file = Path(scratch, "documents", row["label"], f"{number}.txt")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(row["text"], encoding="utf-8")
        rows = [asyncio.run(measure(Path(scratch), queries, m)) for m in (None, DEFAULT_MODEL)]
    print(f"{len(documents):,} documents, {len(queries):,} queries")
    print(f"| search | first is a hit | a hit in the top {TOP} | median query |\n|---|---|---|---|")
    print("\n".join(rows))


if __name__ == "__main__":
    main()
