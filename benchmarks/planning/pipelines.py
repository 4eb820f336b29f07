"""Libraries in which every agent fits every other, so that only words and cases can choose."""

from dataclasses import dataclass, replace
from functools import cache
from random import Random

from benchmarks.planning.parts import Part, Problem, nest, sentence, slug, through

# What the agent says of itself, what it does, and how goals put it.
_ARITHMETIC = [
    ("Add K to a number", "{0} + K", "add K|increase it by K|put K on top|raise it by K"),
    ("Subtract K from a number", "{0} - K", "take away K|reduce it by K|make it K smaller"),
    ("Multiply a number by K", "{0} * K", "multiply by K|scale it by K|take it times K"),
    ("Divide a number by K, rounding down", "{0} // K", "floor-divide by K|divide it by K"),
    ("Take a number modulo 1K1", "{0} % 1K1", "keep the remainder by 1K1|reduce it mod 1K1"),
    ("Negate a number", "-{0}", "flip the sign|negate it|take its opposite"),
    ("Double a number", "{0} * 2", "double it|make it twice as big|multiply it by two"),
    ("Square a number", "{0} * {0}", "square it|multiply it by itself"),
    ("Reverse the digits of a number", "int(str(abs({0}))[::-1])", "mirror its digits"),
]
_EDITING = [
    ("Append the tag K to a text", "{0} + '#K'", "append tag K|put tag K at the end"),
    ("Prefix a text with the number K", "'K:' + {0}", "prefix it with K|put K in front"),
    ("Pad a text with dots to 1K characters", "{0}.ljust(1K, '.')", "fill it with dots up to 1K"),
    (
        "Rotate a text left by K places",
        "{0}[K % 9:] + {0}[:K % 9]",
        "rotate it by K|shift left by K",
    ),
    ("Convert a text to upper case", "{0}.upper()", "uppercase it|put it in capitals|shout it"),
    ("Convert a text to lower case", "{0}.lower()", "lowercase it|make all letters small"),
    ("Reverse a text", "{0}[::-1]", "reverse it|write it backwards|flip it around"),
    ("Strip surrounding whitespace", "{0}.strip()", "trim it|cut the blanks off both ends"),
    ("Replace spaces with dashes", "{0}.replace(' ', '-')", "hyphenate it|turn blanks into dashes"),
    ("Wrap a text in brackets", "'[' + {0} + ']'", "bracket it|put brackets around it"),
    ("Swap the case of each letter", "{0}.swapcase()", "swap its case|invert the letter case"),
    ("Drop the first character", "{0}[1:]", "remove the first letter|chop off its first character"),
]
_WORDS = [
    "Amber",
    "river",
    "Stone",
    "quiet",
    "Falcon",
    "meadow",
    "Copper",
    "lantern",
    "Winter",
    "harbour",
]
_ROUTINES = ["alder", "birch", "cedar", "hazel", "juniper", "larch", "maple"]


@dataclass(frozen=True)
class Pipelines:
    is_text: bool

    def linear(self, random: Random, steps: int) -> Problem:
        chain, clauses = self.chain(random, steps)
        return self.problem(sentence(clauses, random), chain, lambda v: through(chain, v))

    def nested(self, random: Random, depth: int) -> Problem:
        return random.choice([self._calls, self._maps])(random, depth)

    @cache  # noqa: B019 - there are only two styles.
    def filler(self) -> list[Part]:
        table = _EDITING if self.is_text else _ARITHMETIC
        parts = [self._part(row, k) for k in range(3, 140) for row in table]
        return list(dict.fromkeys(parts))

    def _calls(self, random, depth):
        chain, clauses = self.chain(random, depth + 3)
        is_named = random.random() < 0.5

        def describe(level, parts):
            goal = ", then ".join(part.goal.rstrip(".").lower() for part in parts).capitalize()
            name = f"{_ROUTINES[level]}-routine"
            return name, f"Apply the {_ROUTINES[level]} routine." if is_named else f"{goal}."

        nested = nest(chain, depth, describe)
        if is_named:
            clauses[: depth + 1] = [f"run it through the {_ROUTINES[depth]} routine"]
        problem = self.problem(
            sentence(clauses, random), chain + nested, lambda v: through(chain, v)
        )
        return replace(problem, known=[nested[-1].name])

    def _maps(self, random, depth):
        """The input is lists within lists, and each level is folded into one value."""
        chain, clauses = self.chain(random, 2)
        goal, body, said = "Sum a list of numbers.", "sum({0})", "add up each list"
        if self.is_text:
            goal, body, said = "Join a list of texts.", "'/'.join({0})", "join each list"
        fold = Part(slug(goal), goal, (("items", "array"),), "result", body)

        def draw(random, level):
            if not level:
                return self._value(random)
            return [
                draw(random, level - 1) for _ in range(2 if level < 3 else random.randint(1, 2))
            ]

        def answer(value):
            return fold([*map(answer, value)]) if isinstance(value, list) else through(chain, value)

        clauses = [f"for every item {clauses[0]}", clauses[1], *[said] * depth]
        return Problem(
            sentence(clauses, random),
            [*chain, fold],
            lambda random: {"batches": draw(random, depth)},
            lambda inputs: {"result": answer(inputs["batches"])},
        )

    def problem(self, goal, parts, answer):
        name = "text" if self.is_text else "value"
        return Problem(
            goal,
            parts,
            lambda random: {name: self._value(random)},
            lambda inputs: {"result": answer(inputs[name])},
        )

    def chain(self, random, steps):
        """An agent may come up more than once."""
        table, chain, clauses = _EDITING if self.is_text else _ARITHMETIC, [], []
        while len(chain) < steps:
            row, k = random.choice(table), random.randint(3, 12)
            if "Square" not in row[0] or self._part(row, k) not in chain:
                chain.append(self._part(row, k))
                clauses.append(random.choice(row[2].split("|")).replace("K", str(k)))
        return chain, clauses

    def _part(self, row, k):
        goal, body = (text.replace("K", str(k)) for text in row[:2])
        takes = ("text", "string") if self.is_text else ("value", "integer")
        words = [
            word for word in slug(goal).split("-") if word not in ("a", "the", "number", "text")
        ]
        return Part("-".join(words), f"{goal}.", (takes,), "result", body)

    def _value(self, random):
        if self.is_text:
            return f" {' '.join(random.sample(_WORDS, 3))} "
        return random.randint(100, 9999)
