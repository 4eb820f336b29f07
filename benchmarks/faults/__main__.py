"""Measures diagnosis, repair and drift warnings on injected faults."""

import argparse
import asyncio
from contextlib import aclosing

from benchmarks.faults.bench import SETTINGS, Bench
from benchmarks.faults.corpus import SPLITS, RememberingSandbox
from benchmarks.faults.diagnosing import measure_diagnosis
from benchmarks.faults.drifting import measure_drift
from mendflow.adapters.sandbox import Sandboxes
from mendflow.model.settings import Settings

CAVEAT = (
    "The model inside the workflows is scripted, and the labels are the injector's. "
    "Injected faults are easier than real ones."
)


async def list_cases(bench: Bench) -> None:
    print(*await bench.cases(), sep="\n")


async def measure_repair(bench: Bench) -> None:
    from benchmarks.faults import repair_report

    await repair_report.measure_repair(bench)


COMMANDS = {
    "diagnosis": measure_diagnosis,
    "repair": measure_repair,
    "drift": measure_drift,
    "list": list_cases,
}


async def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.faults", description=__doc__)
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("--split", choices=SPLITS, default="tuning")
    parser.add_argument(
        "--only",
        nargs="+",
        default=[],
        metavar="NAME",
        help="workflows, cases such as refund-desk/3, causes, kinds of fault, or `double`",
    )
    parser.add_argument("--limit", type=int, metavar="N", help="a seeded sample of the cases")
    parser.add_argument("--seed", type=int, default=0, help="other inputs and other faults")
    parser.add_argument("--setting", choices=SETTINGS, help="only this one, which is quicker")
    parser.add_argument("--ablations", action="store_true", help="add the slower comparisons")
    parser.add_argument("--show-misses", action="store_true", help="print what was got wrong")
    options = vars(parser.parse_args())
    measure = COMMANDS[options.pop("command")]
    print(f"Split: {options['split']}, seed {options['seed']}. {CAVEAT}")
    async with aclosing(Sandboxes(Settings())) as sandbox:
        await measure(Bench(sandbox=sandbox, quick_sandbox=RememberingSandbox(sandbox), **options))


if __name__ == "__main__":
    asyncio.run(main())
