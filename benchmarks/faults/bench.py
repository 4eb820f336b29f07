"""What the three measurements share: the choice of cases, the sandboxes and the way to print."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from benchmarks.faults.cases import Broken, broken_cases
from benchmarks.faults.corpus import Subject, subjects
from mendflow.engine.ports import Sandbox

T = TypeVar("T")

PROGRESS_LINES = 10


@dataclass(frozen=True)
class Setting:
    """What the product is given, beyond the broken workflow and a dozen tasks."""

    history: bool = False
    """Passing runs from before the fault."""
    previous: bool = False
    """The version before, if the fault is an edit."""
    logs: bool = True
    """Whether the tasks really ran, so that their effects are on record."""
    diagnosis: bool = True
    assessment: bool = True


SETTINGS = {
    "cold": Setting(),
    "history": Setting(history=True),
    "history+previous": Setting(history=True, previous=True),
}


@dataclass(frozen=True)
class Bench:
    split: str
    sandbox: Sandbox
    """For the product, whose work is timed."""
    quick_sandbox: Sandbox
    only: Sequence[str] = ()
    limit: int | None = None
    seed: int = 0
    setting: str | None = None
    ablations: bool = False
    show_misses: bool = False

    @property
    def settings(self) -> dict[str, Setting]:
        return {self.setting: SETTINGS[self.setting]} if self.setting else SETTINGS

    def subjects(self) -> list[Subject]:
        everyone = subjects(self.split)
        named = {word.partition("/")[0] for word in self.only}
        return [one for one in everyone if one.name in named] or everyone

    async def cases(self) -> list[Broken]:
        cases: list[Broken] = []
        for subject in progress("injecting", self.subjects()):
            cases += filter(
                self._is_wanted, await broken_cases(subject, self.quick_sandbox, self.seed)
            )
        if not cases:
            raise SystemExit(
                "no case matches --only; give workflows, cases, causes or kinds of fault"
            )
        kept = Random(self.seed).sample(
            range(len(cases)), min(self.limit or len(cases), len(cases))
        )
        return [cases[number] for number in sorted(kept)]

    def _is_wanted(self, case: Broken) -> bool:
        """Names of workflows and cases narrow the choice, and so do causes and kinds."""
        names = {one.name for one in subjects(self.split)}
        places = {word for word in self.only if word.partition("/")[0] in names}
        sorts = set(self.only) - places
        traits = {word for fault in case.faults for word in (fault.kind, fault.truth.cause)}
        traits |= {"double"} if len(case.faults) > 1 else set()
        here = not places or bool(places & {case.name, case.subject.name})
        return here and (not sorts or bool(sorts & traits))


def progress(doing: str, items: Sequence[T]) -> Iterator[T]:
    on_terminal = sys.stderr.isatty()
    stride = 1 if on_terminal else max(len(items) // PROGRESS_LINES, 10)
    for done, item in enumerate(items):
        if done % stride == 0:
            end = "\033[K\r" if on_terminal else "\n"
            print(f"{doing} {done}/{len(items)}", end=end, file=sys.stderr, flush=True)
        yield item


@contextmanager
def naming(case: Broken) -> Iterator[None]:
    """A crash says which case to run again."""
    try:
        yield
    except Exception as error:
        error.add_note(f"in the case {case}")
        raise


def share(hits: Iterable[bool]) -> str:
    counted = list(hits)
    return f"{sum(counted) / len(counted):.1%}" if counted else "-"


def count_of(hits: Iterable[bool]) -> str:
    counted = list(hits)
    return f"{sum(counted):,} of {len(counted):,} ({share(counted)})"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        cells = (cell.ljust(width) for cell, width in zip(line, widths, strict=True))
        print(f"| {' | '.join(cells)} |")
