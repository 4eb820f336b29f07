"""The order in which ways of finding a plan are tried: the cheap and likely ones first."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from mendflow.model.plans import Hypothesis
from mendflow.planning.branching import branch
from mendflow.planning.chains import follow_clauses
from mendflow.planning.choices import Style
from mendflow.planning.exploring import explore, informed
from mendflow.planning.insertion import insert
from mendflow.planning.nesting import decompositions
from mendflow.planning.scene import Scene
from mendflow.planning.search import Findings, Search
from mendflow.planning.twins import exchange_twins

_STYLES = (Style(), Style(flows=True), Style(flows=True, is_backwards=True))
_RUNNERS_UP, _NEAR = 4, 0.6
_DEEPEST_NESTING = 2


@dataclass
class Finder:
    hypotheses: Collection[Hypothesis]
    progress: Callable[[str], None]

    async def quickly(self, scene: Scene, findings: Findings, depth: int = 0) -> None:
        searches = [Search(scene, style, findings) for style in _STYLES]
        if scene.wanted and not _asks_for_more_than_outputs(scene):
            searches.insert(1, Search(scene, Style(by_names=True), findings))
        if await _by_the_goal(scene, findings, searches):
            return
        if not scene.wanted:
            await _pursue(searches[0], findings, 100)
            return
        if "branching" in self.hypotheses and scene.reading.is_conditional:
            self.progress("trying a condition that sends some cases another way")
            await branch(scene, findings)
        if "insertion" in self.hypotheses and not findings.proven:
            self.progress("trying an agent in between")
            await insert(scene, findings, tries=60)
        for search in searches:
            if findings.proven or await _pursue(search, findings, 60):
                return
        if "nesting" in self.hypotheses and depth < _DEEPEST_NESTING:
            for opened in decompositions(scene, findings):
                self.progress("trying an agent's parts in its place")
                inner = Findings()
                await self.quickly(opened, inner, depth + 1)
                for draft in inner.proven[:1]:
                    nested = replace(
                        draft, hypotheses=(*{"nesting": 0, **dict.fromkeys(draft.hypotheses)},)
                    )
                    findings.add(nested, inner.scores[draft])
                    return

    async def thoroughly(self, scene: Scene, findings: Findings) -> None:
        if "branching" in self.hypotheses and not scene.reading.is_conditional:
            await branch(scene, findings)
        for effort in (1, 5):
            if is_settled(findings):
                return
            self.progress(f"searching further; {scene.bench.probes:,} trials of agents so far")
            await explore(scene, findings, calls=250 * effort)
            if "insertion" in self.hypotheses and not findings.proven:
                await insert(scene, findings, tries=300 * effort)
            scene = informed(scene)
            for style, dives in zip(_STYLES, (300, 100, 30), strict=True):
                if not findings.proven:
                    await _pursue(Search(scene, style, findings), findings, dives * effort)


async def _by_the_goal(scene: Scene, findings: Findings, searches: list[Search]) -> bool:
    """Whether following the goal's words, with no hypothesis, settles it."""
    for dives, tries, most_cost in ((1, 40, 0.5), (12, 150, 2.0)):
        for search in searches if scene.wanted else searches[:1]:
            if await _pursue(search, findings, dives):
                if scene.wanted and not findings.proven:
                    # It may only have hidden a wrong step behind an effect.
                    await _as_a_chain(scene, findings)
                return True
        await exchange_twins(scene, findings, tries, most_cost)
        if scene.wanted and dives == 1 and not findings.proven:
            await _as_a_chain(scene, findings)
        if findings.proven:
            return True
    return False


async def _as_a_chain(scene: Scene, findings: Findings) -> None:
    chains = Findings()
    await follow_clauses(scene, chains)
    if not chains.proven:
        await exchange_twins(scene, chains, tries=100, most_cost=1.0)
    for draft in chains.proven:
        findings.add(draft, await scene.bench.score(draft))


def _asks_for_more_than_outputs(scene: Scene) -> bool:
    """An effect or a check, to which no output would lead."""
    reading = scene.reading
    return any(
        mention.gain > 0 and (mention.entry.is_check or not mention.entry.agent.may_be_tried)
        for clause in range(len(reading.clauses))
        for mention in reading.mentions(clause, reading.everything)[:2]
    )


def is_settled(findings: Findings) -> bool:
    """Some plan passes the cases, or follows the goal closely and fails none."""
    return bool(findings.proven) or any(draft.regret < 0.5 for draft in findings.sound)


async def _pursue(search: Search, findings: Findings, dives: int) -> bool:
    """Search on until it is settled, and then a little longer for the runners-up."""
    while draft := await search.advance(dives):
        if is_settled(findings):
            for _ in range(_RUNNERS_UP):
                await search.advance(3, most_regret=draft.regret + _NEAR)
            return True
        dives //= 2
    return False
