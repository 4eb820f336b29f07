"""A diagnosis of an imported workflow, told in the names that the platform's editor shows."""

import re

from mendflow.formats.platforms.conversion import Conversion
from mendflow.model.diagnosis import Diagnosis, Suspect


def in_node_names(diagnosis: Diagnosis, conversion: Conversion) -> Diagnosis:
    if diagnosis.cause is None:
        return diagnosis
    titles = {step: node.node for step, node in conversion.node_of_step.items()}

    def title(step: str | None) -> str | None:
        return titles.get(step or "", step)

    def worded(text: str) -> str:
        # Further in, an id such as `code` cannot be told from the word.
        return re.sub(r"^\w+(?= )", lambda found: titles.get(found[0], found[0]), text)

    suspects: dict[str | None, Suspect] = {}
    for one in diagnosis.suspects:
        name = title(one.step) or _writer_of_outputs(one, conversion)
        suspects.setdefault(name, one.model_copy(update={"step": name, "path": None}))
    evidence = [
        one.model_copy(update={"step": title(one.step), "text": worded(one.text)})
        for one in diagnosis.evidence
    ]
    return diagnosis.model_copy(
        update={
            "step": title(diagnosis.step) or next(iter(suspects), None),
            "path": None,
            "suspects": list(suspects.values()),
            "evidence": evidence,
            "summary": worded(diagnosis.summary),
        }
    )


def _writer_of_outputs(suspect: Suspect, conversion: Conversion) -> str | None:
    writers = [node for node in conversion.nodes if node.outputs]
    named = [node for node in writers if not set(node.outputs).isdisjoint(suspect.place[:2])]
    if suspect.cause == "bad_input" or not (named or len(writers) == 1):
        return None
    return (named or writers)[0].node
