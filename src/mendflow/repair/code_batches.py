"""Runs many variants of one step's code in a single sandboxed call, made by one trial."""

from collections.abc import Sequence

from mendflow.model.base import Json
from mendflow.model.expressions import marked
from mendflow.model.messages import Task
from mendflow.model.workflow import Workflow
from mendflow.repair.lab import Lab
from mendflow.repair.outcomes import Past
from mendflow.repair.rounds import NoValue
from mendflow.repair.versions import Version

_SMALLEST_BATCH = 8

# Each returns, for every source and every call, `[value]`, or null where it fails or never ends.
_DRIVERS = {
    "python": """
import asyncio, json, sys

def main(sources, calls):
    calls = [json.dumps(call) for call in calls]
    return [[attempt(code, call) for call in calls] for code in map(compiled, sources)]

def compiled(source):
    try:
        return compile(source, "<code>", "exec"), "while" in source
    except SyntaxError:
        return None, False

def attempt(variant, call):
    code, may_not_end = variant
    lines = iter(range(5_000))
    def count(frame, event, argument):
        next(lines)
        return count
    try:
        names = {"__name__": "step"}
        sys.settrace(count if may_not_end else None)
        exec(code, names)
        result = names["main"](**json.loads(call))
        result = asyncio.run(result) if asyncio.iscoroutine(result) else result
        sys.settrace(None)
        return [json.loads(json.dumps(result, allow_nan=False))]
    except BaseException:
        return None
    finally:
        sys.settrace(None)
""",
    "javascript": r"""
async function main({sources, calls}) {
  const results = [];
  const finite = (key, value) => {
    if (typeof value === "number" && !Number.isFinite(value)) throw new TypeError();
    return value;
  };
  for (const source of sources) {
    const counted = source.replace(/\bwhile\s*\(|\bfor\s*\([^;{]*;(?=\s*[^;\s])/g, "$& tick$(),");
    const row = [];
    for (const call of calls) {
      let rounds = 0;
      const tick = () => { if (++rounds > 5000) throw new RangeError(); };
      try {
        const variant = new Function("tick$", `${counted}\n;return main`)(tick);
        const result = await variant(JSON.parse(JSON.stringify(call)));
        row.push([JSON.parse(JSON.stringify(result, finite) ?? "null")]);
      } catch {
        row.push(null);
      }
    }
    results.push(row);
  }
  return results;
}
""",
}


async def run_variants(
    lab: Lab, kind: str, sources: Sequence[str], calls: Sequence[Json]
) -> list[list[Json] | None]:
    """For each source, its value or `NoValue.ERROR` in each call; None if that cannot be told."""
    if kind not in _DRIVERS:
        return [None] * len(sources)
    arguments = {name: marked(f"inputs.{name}") for name in ("sources", "calls")}
    workflow = Workflow.model_validate(
        {
            "mendflow": 1,
            "name": "variants",
            "inputs": {"sources": {}, "calls": {}},
            "steps": {
                "all": {"kind": kind, "code": _DRIVERS[kind], "with": arguments, "timeout": 5}
            },
            "outputs": {"rows": "${{ steps.all }}"},
        }
    )
    task = Task(id="variants", workflow="variants", inputs={"sources": sources, "calls": calls})
    outcome = await lab.trial(Version(workflow), task, Past([]), offline=True)
    if outcome.outputs and "rows" in outcome.outputs:
        return [
            [one[0] if one else NoValue.ERROR for one in row] for row in outcome.outputs["rows"]
        ]
    if len(sources) <= _SMALLEST_BATCH or (outcome.failure and outcome.failure.type == "timeout"):
        return [None] * len(sources)
    middle = len(sources) // 2
    halves = sources[:middle], sources[middle:]
    return [row for half in halves for row in await run_variants(lab, kind, half, calls)]
