"""The converter for each type of node. Any type that is not listed is a connector."""

from collections.abc import Callable

from mendflow.formats.n8n.canvas import Node
from mendflow.formats.n8n.nodes import chains, computing, flow, http, services, triggers
from mendflow.formats.n8n.site import Site
from mendflow.formats.platforms import UnsupportedError

Converter = Callable[[Site], None]

_CONVERTERS: dict[str, Converter] = {
    **dict.fromkeys(computing.IN_THE_LIBRARY, computing.in_the_library),
    **dict.fromkeys(("code", "aiTransform", "function", "functionItem"), computing.code),
    **dict.fromkeys(("noOp", "executionData"), flow.pass_through),
    "splitInBatches": flow.batches,
    "wait": flow.wait,
    "form": flow.form,
    "respondToWebhook": flow.respond,
    "executeWorkflow": flow.sub_workflow,
    "httpRequest": http.request,
    "graphql": http.graphql,
    "ai.chainLlm": chains.chain,
    "ai.agent": chains.agent,
    "ai.openAi": chains.open_ai,
    "ai.informationExtractor": chains.extractor,
    "ai.textClassifier": chains.classifier,
    "ai.sentimentAnalysis": chains.sentiment,
    "ai.chainSummarization": chains.summary,
    "ai.chainRetrievalQa": chains.question_and_answer,
}
# These compute, so they are no connectors, and the sandbox lacks what they compute with.
_BEYOND_THE_SANDBOX = {
    "editImage": "it edits images",
    "readPDF": "it reads a PDF",
    "iCal": "it writes a calendar's file",
    "totp": "it makes one-time codes from a credential",
    "jwt": "it signs or checks tokens with a credential",
    "debugHelper": "it tests n8n itself",
    "simulate": "it tests n8n itself",
    "evaluation": "it belongs to n8n's evaluations",
    "ai.code": "its code uses LangChain",
    "ai.guardrails": "its checks are LangChain's",
    "ai.toolExecutor": "it runs another node as a tool",
    "ai.mcpTrigger": "it serves tools to other programs",
}


def converter_of(node: Node, *, is_root: bool) -> Converter:
    if node.is_disabled and node.type != "splitInBatches":
        return flow.pass_through
    if node.type in _BEYOND_THE_SANDBOX:
        raise UnsupportedError(f"{_BEYOND_THE_SANDBOX[node.type]}, which no step of mendflow does")
    if node.is_trigger:
        return triggers.trigger if is_root else flow.pass_through
    if node.type.startswith("ai.vectorStore"):
        return chains.vector_store
    return _CONVERTERS.get(node.type, services.connector)
