"""Nesting: an agent does not reach its own goal here, so that goal is planned from its parts."""

from collections.abc import Iterator

from mendflow.planning.catalogue import Entry
from mendflow.planning.clauses import clauses_of
from mendflow.planning.scene import Scene
from mendflow.planning.search import Findings

_MOST_OPENED = 4


def decompositions(scene: Scene, findings: Findings) -> Iterator[Scene]:
    """The goal with one agent's clauses replaced by that agent's own, and the agent ruled out."""
    reading = scene.reading
    suspects = [call.entry for miss in findings.misses[:3] for call in miss.notes]
    suspects += (entries[0] for entries in reading.shortlists if entries)
    opened = {entry: parts for entry in suspects if (parts := _parts(scene, entry))}
    for entry, parts in list(opened.items())[:_MOST_OPENED]:
        mention = reading.best_mention(entry, reading.everything)
        words = mention.words if mention and mention.gain > 0 else 0
        kept = [clause for clause in reading.clauses if not clause.words & words]
        at = mention.clause if mention and words else len(kept)
        clauses = [clause.text for clause in kept]
        yield scene.reread([*clauses[:at], *parts, *clauses[at:]], without=[entry])


def _parts(scene: Scene, entry: Entry) -> list[str]:
    known = scene.catalogue.by_name
    called = [known[name].agent for name in entry.agent.parts if name in known]
    if len(called) > 1:
        return [f"then {one}" for part in called for one in clauses_of(part.goal or part.name)]
    clauses = clauses_of(entry.agent.goal)
    return list(clauses) if len(clauses) > 1 else []
