"""Libraries of business records, where each agent makes one named field from others."""

from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise, product
from random import Random

from benchmarks.planning.parts import Part, Problem, nest, sentence, slug, through

# The second word of each pair is how a goal or another team may put it.
SUBJECTS = dict(
    pair.split(":")
    for pair in [
        "customer:client",
        "order:purchase",
        "invoice:bill",
        "parcel:package",
        "supplier:vendor",
        "employee:worker",
        "ticket:request",
        "product:article",
        "warehouse:depot",
        "contract:agreement",
        "campaign:promotion",
        "vehicle:truck",
        "patient:visitor",
        "course:class",
        "loan:credit",
        "claim:demand",
        "booking:reservation",
        "device:gadget",
        "branch:office",
        "tenant:renter",
        "policy:cover",
        "route:itinerary",
        "project:initiative",
        "machine:press",
        "lead:prospect",
    ]
)
MEASURES = dict(
    pair.split(":")
    for pair in [
        "total:sum",
        "weight:mass",
        "score:rating",
        "fee:charge",
        "quota:allowance",
        "margin:profit",
        "age:seniority",
        "volume:capacity",
        "rank:position",
        "balance:remainder",
        "tier:level",
        "code:key",
        "label:caption",
        "region:area",
        "owner:holder",
        "reference:handle",
    ]
)
_TEXTS = ("code", "label", "region", "owner", "reference", "tier")
_VERBS = ("Compute", "Derive", "Look up", "Estimate", "Determine", "Fetch")
_OTHER_VERBS = ("work out", "get", "find", "figure out", "establish", "come up with")
_VARIANTS = ("standard", "express", "legacy", "seasonal", "regional", "audited", "draft")
FIELDS = list(product(SUBJECTS, MEASURES))


@dataclass(frozen=True)
class Records:
    lists_steps: bool = True
    """Otherwise the goal names only what is given and what is wanted."""
    is_declared: bool = True
    renames: bool = False
    """An input is not named as the output that it takes."""
    has_tools: bool = False

    def linear(self, random: Random, steps: int) -> Problem:
        fields = random.sample(FIELDS, steps + 1)
        chain = [self._part(random, [a], b) for a, b in pairwise(fields)]
        problem = self._problem(random, chain, fields[1:], fields[:1], partial(through, chain))
        if self.has_tools and random.random() < 0.5:
            takes, what = ((chain[-1].output, _type(fields[-1])),), " ".join(fields[-1])
            problem.parts += [
                Part(
                    "file_report", f"File a report of the {what}.", takes, "filed", "True", "write"
                ),
                Part("erase_record", f"Erase the {what}.", takes, "erased", "1 // 0", "write"),
            ]
            problem.goal += " Then file a report of it."
            problem.effects = ["file_report"]
        return problem

    def nested(self, random: Random, depth: int) -> Problem:
        return random.choice([self._calls, self._joins, self._maps])(random, depth)

    @cache  # noqa: B019 - there are only a few styles.
    def filler(self) -> list[Part]:
        random = Random(0)
        drawn = (random.sample(FIELDS, random.choice((2, 2, 3))) for _ in range(700))
        return [self._part(random, sources, target) for target, *sources in drawn]

    def _calls(self, random, depth):
        fields = random.sample(FIELDS, depth + 3)
        chain = [self._part(random, [a], b) for a, b in pairwise(fields)]

        def describe(level, _):
            start, end = " ".join(fields[0]), " ".join(fields[level + 1])
            return slug(f"{end} pipeline"), f"Go all the way from the {start} to the {end}."

        nested = nest(chain, depth, describe)
        problem = self._problem(random, chain, fields[1:], fields[:1], partial(through, chain))
        return replace(problem, parts=problem.parts + nested, known=[nested[-1].name])

    def _joins(self, random, depth):
        """Each level joins the result so far with a branch of its own."""
        fields = random.sample(FIELDS, 2 * depth + 3)
        given, spare, wiring = fields[:2], fields[2:], []
        wiring.append(([given[0]], trunk := spare.pop()))
        for _ in range(depth):
            wiring.append(([random.choice(given)], side := spare.pop()))
            wiring.append((random.sample([trunk, side], 2), trunk := spare.pop()))
        parts = [self._part(random, sources, target) for sources, target in wiring]

        def answer(*inputs):
            values = dict(zip(given, inputs, strict=True))
            for part, (sources, target) in zip(parts, wiring, strict=True):
                values[target] = part(*map(values.get, sources))
            return values[trunk]

        return self._problem(random, parts, [target for _, target in wiring], given, answer)

    def _maps(self, random, depth):
        """Each level lists the members of an item, and sums up what is found for them."""
        subjects = random.sample(list(SUBJECTS), depth + 1)
        listers, summers, listing, summing = [], [], [], []
        for outer, inner in pairwise(subjects):
            k = random.randint(2, 9)
            listers.append(
                Part(
                    f"list-{inner}s",
                    f"List the {inner}s of one {outer}.",
                    ((f"{outer}_id", "integer" if self.is_declared else None),),
                    f"{inner}_ids",
                    f"[{{0}} * {k} + n for n in range(1 + {{0}} % 2)]",
                )
            )
            summers.insert(
                0,
                Part(
                    f"{outer}-spend",
                    f"Add up the spend of one {outer} from that of its {inner}s.",
                    ((f"{inner}_spends", "array" if self.is_declared else None),),
                    f"{outer}_spend",
                    f"sum({{0}}) + {k}",
                ),
            )
            each = f"for each {outer} " if listing else ""
            listing.append(f"{each}get its {SUBJECTS[inner] if self.renames else inner}s")
            summing.insert(0, f"total the spend per {outer}")
        last, top = subjects[-1], subjects[0]
        takes = ((f"{last}_id", "integer" if self.is_declared else None),)
        goal = f"Look up the spend of one {last}."
        leaf = Part(f"{last}-spend", goal, takes, f"{last}_spend", "{0} * 7 % 101")
        twin = replace(leaf, name=f"{last}-spend-old", body="{0} * 5 % 103")

        def spend(value, level):
            if level == depth:
                return leaf(value)
            return summers[-1 - level]([spend(one, level + 1) for one in listers[level](value)])

        clauses = [*listing, f"find the spend of each {last}", *summing]
        return Problem(
            sentence(clauses, random) if self.lists_steps else f"What does a {top} spend in all?",
            [*listers, leaf, *summers, twin],
            lambda random: {f"{top}_id": random.randint(1, 999)},
            lambda inputs: {f"{top}_spend": spend(*inputs.values(), 0)},
        )

    def _part(self, random, sources, target) -> Part:
        verb, variant = random.choice(_VERBS), random.choice(_VARIANTS)
        origin = " and the ".join(map(" ".join, sources))
        kind = "read" if self.has_tools and random.random() < 0.5 else "workflow"
        name = slug(f"{variant} {' '.join(target)} by {sources[0][0]}")
        names = [self._input_name(random, one) for one in sources]
        names = names if len(set(names)) == len(names) else ["_".join(one) for one in sources]
        return Part(
            name if kind == "workflow" else name.replace("-", "_"),
            f"{verb} the {variant} {' '.join(target)} from the {origin}.",
            tuple(
                (name, _type(one) if self.is_declared else None)
                for name, one in zip(names, sources, strict=True)
            ),
            "_".join(target),
            _formula(random, sources, target),
            kind,
        )

    def _input_name(self, random, source):
        subject, measure = source
        names = [
            f"{subject}{measure.title()}",
            f"{SUBJECTS[subject]}_{measure}",
            f"{subject}_{MEASURES[measure]}",
            f"{subject[:4]}_{measure}",
            measure,
        ]
        return random.choice(names) if self.renames else f"{subject}_{measure}"

    def _problem(self, random, parts, targets, given, answer) -> Problem:
        """Up to three steps have two twins that only the cases tell from them.

        Where the goal lists the steps, every other one has two twins that one word tells from it.
        Some agents take shortcuts between the fields, and give wrong answers.
        """
        unsaid = random.sample(parts, min(len(parts), random.randint(1, 3)))
        others, clauses = [], []
        for part, target in zip(parts, targets, strict=True):
            own = next(one for one in _VARIANTS if part.name.startswith(one))
            if self.lists_steps or part in unsaid:
                for variant in random.sample([one for one in _VARIANTS if one != own], 2):
                    body = part.body.replace(") % 8999", f" + {random.randint(1, 999)}) % 8999")
                    name, goal = (text.replace(own, variant) for text in (part.name, part.goal))
                    others.append(replace(part, name=name, goal=goal, body=body))
            if random.random() < 0.4:
                source, end = random.sample([*given, *targets], 2)
                others.append(self._part(random, [source], end))
            variant = "" if part in unsaid else f"{own} "
            clauses.append(f"{random.choice(_OTHER_VERBS)} the {variant}{_said(random, target)}")
        goal = sentence(clauses, random)
        if not self.lists_steps:
            start = " and the ".join(_said(random, one) for one in given)
            goal = (
                f"Given the {start}, {random.choice(_OTHER_VERBS)} "
                f"the {_said(random, targets[-1])}."
            )
        return Problem(
            goal,
            parts + others,
            lambda random: _drawn(random, given),
            lambda inputs: {parts[-1].output: answer(*inputs.values())},
        )


def _said(random, field):
    subject, measure = field
    ways = [field, field, (SUBJECTS[subject], measure), (subject, MEASURES[measure])]
    return " ".join(random.choice(ways))


def _type(field):
    return "string" if field[1] in _TEXTS else "integer"


def _formula(random, sources, target):
    terms = [
        f"{random.randint(2, 97)} * "
        + (f"int({{{at}}}[2:6])" if _type(one) == "string" else f"{{{at}}}")
        for at, one in enumerate(sources)
    ]
    number = f"({' + '.join(terms)} + {random.randint(1, 999)}) % 8999 + 1000"
    return number if _type(target) == "integer" else f"'{target[0][0].upper()}-' + str({number})"


def _drawn(random, fields):
    numbers = [random.randint(1000, 9999) for _ in fields]
    return {
        "_".join(field): f"X-{number}" if _type(field) == "string" else number
        for field, number in zip(fields, numbers, strict=True)
    }
