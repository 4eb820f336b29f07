"""Problems in which the plan that follows the goal's words fails, one kind for each hypothesis."""

from dataclasses import replace
from itertools import cycle
from random import Random

from benchmarks.planning.generated import Shelf, stocked
from benchmarks.planning.parts import Part, Problem, nest, sentence, through
from benchmarks.planning.pipelines import Pipelines

_NUMBERS = Pipelines(is_text=False)


def insertion(random: Random) -> Problem:
    """A step needs a positive number, and the goal does not say to make it one."""
    [first, second, third], clauses = _NUMBERS.chain(random, 3)
    size = Part("size", "Give the size of a number.", first.inputs, "result", "abs({0})")
    root = replace(size, name="root", goal="Take the root.", body="int({0} ** 0.5)")
    debt = replace(size, name="debt", goal="Count it as a debt.", body="-500 - 7 * abs({0})")
    chain = [first, debt, size, replace(root, requires="{0} >= 0"), second, third]
    clauses[1:1] = ["count it as a debt", "take the root"]
    return _NUMBERS.problem(sentence(clauses, random), chain, lambda v: through(chain, v))


def branching(random: Random) -> Problem:
    [large, small], [for_large, for_small] = _NUMBERS.chain(random, 2)
    limit, sides = random.randrange(2000, 8000, 500), cycle((1, -1))
    return Problem(
        f"If the value is over {limit}, {for_large}; otherwise {for_small}.",
        [large, small],
        lambda random: {"value": limit + next(sides) * random.randint(1, 1900)},
        lambda given: {"result": (large if given["value"] > limit else small)(given["value"])},
        examples=4,
    )


def nesting(random: Random) -> Problem:
    """The routine that the goal names refuses these inputs, though its parts take them."""
    chain, clauses = _NUMBERS.chain(random, 6)
    *inner, routine = nest(chain, 4, lambda level, _: (f"stage-{level}", f"Do stage {level}."))
    routine = replace(routine, name="audit", goal="Audit a number.", requires="{0} < 0")
    goal = sentence(["audit it", clauses[-1]], random)
    return _NUMBERS.problem(goal, [*chain, *inner, routine], lambda v: through(chain, v))


KINDS = {"insertion": insertion, "branching": branching, "nesting": nesting}


def generate(kind: str, size: int, seed: int) -> tuple[Problem, Shelf]:
    random = Random(f"{kind} {size} {seed}")
    problem = KINDS[kind](random)
    return problem, stocked(problem, _NUMBERS.filler(), size, random)
