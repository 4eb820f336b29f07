"""The converter for each type of node."""

from collections.abc import Callable

from mendflow.formats.coze import canvas
from mendflow.formats.coze.nodes import (
    blocks,
    code,
    data,
    ends,
    http,
    models,
    people,
    selector,
    services,
)
from mendflow.formats.coze.translation import Site

CONVERTERS: dict[str, Callable[[Site], None]] = {
    canvas.START: ends.start,
    canvas.END: ends.end,
    canvas.EMITTER: ends.emitter,
    canvas.LLM: models.llm,
    canvas.INTENT: models.intent,
    canvas.CODE: code.code,
    canvas.HTTP: http.http,
    canvas.SELECTOR: selector.selector,
    canvas.LOOP: blocks.loop,
    canvas.BATCH: blocks.batch,
    canvas.BREAK: data.jump,
    canvas.CONTINUE: data.jump,
    canvas.TEXT: data.text,
    canvas.TO_JSON: data.to_json,
    canvas.FROM_JSON: data.from_json,
    canvas.AGGREGATOR: data.aggregator,
    canvas.ASSIGNER: data.assigner,
    canvas.SET_VARIABLE: data.assigner,
    canvas.QUESTION: people.question,
    canvas.RECEIVER: people.receiver,
    canvas.PLUGIN: services.plugin,
    canvas.KNOWLEDGE: services.knowledge,
    canvas.CALL: services.call,
    **dict.fromkeys(services.DATABASES, services.database),
    **dict.fromkeys(services.TOOLS, services.service),
}
