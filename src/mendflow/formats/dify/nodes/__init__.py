"""A converter for each type of node. It adds steps to a draft, and says what the node gives."""

from collections.abc import Callable

from mendflow.formats.dify.nodes import blocks, code, data, entries, questions, services, variables
from mendflow.formats.dify.nodes.http import http_request
from mendflow.formats.dify.nodes.models import llm
from mendflow.formats.dify.scope import Draft

CONVERTERS: dict[str, Callable[[Draft], None]] = {
    "start": entries.start,
    "trigger-webhook": entries.webhook,
    "trigger-schedule": entries.schedule,
    "trigger-plugin": entries.plugin_trigger,
    "end": data.end,
    "answer": data.answer,
    "if-else": data.if_else,
    "code": code.code,
    "template-transform": code.template,
    "variable-aggregator": data.aggregator,
    "variable-assigner": data.aggregator,
    "assigner": variables.assigner,
    "list-operator": variables.list_operator,
    "iteration-start": blocks.block_start,
    "loop-start": blocks.block_start,
    "loop-end": blocks.loop_end,
    "llm": llm,
    "question-classifier": questions.classifier,
    "parameter-extractor": questions.extractor,
    "http-request": http_request,
    "tool": services.tool,
    "agent": services.agent,
    "knowledge-retrieval": services.knowledge,
    "knowledge-index": services.knowledge_index,
    "datasource": services.datasource,
    "document-extractor": services.documents,
    "human-input": services.human_input,
}
# These are also given the function that converts the nodes inside them.
HOLDER_CONVERTERS: dict[str, Callable[[Draft, blocks.Fill], None]] = {
    "iteration": blocks.iteration,
    "loop": blocks.loop,
}
