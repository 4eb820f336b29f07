"""What the sandbox costs per call. Run it with `python benchmarks/code_steps.py`."""

import asyncio
import statistics
import time

from mendflow.adapters.sandbox import Sandboxes
from mendflow.engine.ports import Language
from mendflow.model.settings import Settings

ADD_ONE: dict[Language, str] = {
    "python": "def main(n): return n + 1",
    "javascript": "function main({n}) { return n + 1 }",
    "template": "{{ n + 1 }}",
}


async def seconds(sandboxes: Sandboxes, language: Language, calls: int = 1) -> float:
    start = time.perf_counter()
    await asyncio.gather(
        *(sandboxes.run(language, ADD_ONE[language], {"n": n}, 300) for n in range(calls))
    )
    return time.perf_counter() - start


async def main() -> None:
    sandboxes = Sandboxes(Settings())
    print("| kind | first call | later calls, median of 200 | 1,000 at once |\n|---|---|---|---|")
    for language in ADD_ONE:
        first = await seconds(sandboxes, language)
        later = statistics.median([await seconds(sandboxes, language) for _ in range(200)])
        many = await seconds(sandboxes, language, 1_000)
        print(f"| `{language}` | {first * 1e3:.0f} ms | {later * 1e3:.1f} ms | {many:.1f} s |")
    await sandboxes.aclose()


if __name__ == "__main__":
    asyncio.run(main())
