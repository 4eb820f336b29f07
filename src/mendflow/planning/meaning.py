"""Retrieval by meaning, for goals that share few words with the agents."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mendflow.model.plans import Agent
from mendflow.planning.reading import Closeness

# Gives a NumPy array with a row of length 1 for each text.
Embed = Callable[[Sequence[str]], Any]

_NEAREST = 5
_UNRELATED = 0.3
_BATCH = 64


def closeness_by(embed: Embed, agents: Sequence[Agent]) -> Closeness:
    texts = [f"{agent.name.replace('_', ' ').replace('-', ' ')}. {agent.goal}" for agent in agents]
    batches = [embed(texts[at : at + _BATCH]) for at in range(0, len(texts), _BATCH)]

    def closeness(clauses: Sequence[str]) -> list[Mapping[str, float]]:
        found: list[Mapping[str, float]] = []
        for vector in embed(clauses) if clauses else ():
            cosines = [float(cosine) for batch in batches for cosine in batch @ vector]
            nearest = sorted(zip(cosines, agents, strict=True), key=lambda pair: -pair[0])
            found.append(
                {
                    agent.name: (cosine - _UNRELATED) / (1 - _UNRELATED)
                    for cosine, agent in nearest[:_NEAREST]
                    if cosine > _UNRELATED
                }
            )
        return found

    return closeness
