"""DSPy's random search over demonstrations, on the same messages and model.

Run it where DSPy is installed: python -m benchmarks.optimization.with_dspy FOLDER URL MODEL
"""

import argparse
import json
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Literal

import dspy

from benchmarks.optimization.messages import TASK, draw

VALIDATION = 24


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("url")
    parser.add_argument("model")
    parser.add_argument("--programs", type=int, default=2, help="beyond its three fixed ones")
    args = parser.parse_args()
    intents, seen, unseen = draw(args.folder)

    # The server holds the answer to the list of intents, as it does for mendflow's workflow.
    choices = " | ".join(map(json.dumps, intents))
    grammar = r'root ::= "{\"intent\": \"" (' + choices + r') "\"}"'
    model = dspy.LM(
        f"hosted_vllm/{args.model}",
        api_base=args.url,
        api_key="none",
        temperature=0,
        max_tokens=40,
        cache=False,
        extra_body={"grammar": grammar, "response_format": {"type": "text"}},
    )
    dspy.configure(lm=model, adapter=dspy.JSONAdapter())
    fields = {
        "message": (str, dspy.InputField()),
        "intent": (Literal[tuple(intents)], dspy.OutputField()),
    }
    program = dspy.Predict(dspy.Signature(fields, TASK))
    examples = [
        dspy.Example(message=row["text"], intent=row["label"]).with_inputs("message")
        for row in seen
    ]
    search = dspy.BootstrapFewShotWithRandomSearch(
        metric=lambda example, answer, trace=None: example.intent == answer.intent,
        num_candidate_programs=args.programs,
        max_labeled_demos=len(intents),
        num_threads=1,
    )
    started = time.monotonic()
    with redirect_stdout(sys.stderr):
        best = search.compile(program, trainset=examples[VALIDATION:], valset=examples[:VALIDATION])
    figures = {"search_calls": len(model.history), "search_seconds": time.monotonic() - started}
    right = [best(message=row["text"]).intent == row["label"] for row in unseen]
    tokens = [call["usage"]["total_tokens"] for call in model.history[-len(unseen) :]]
    figures |= {"accuracy": sum(right) / len(right), "tokens": sum(tokens) / len(tokens)}
    print(json.dumps(figures | {"right": list(map(int, right))}))


if __name__ == "__main__":
    main()
