"""Runs Dify apps in Dify's own engine, for `dify_engine.py`, which answers its model and its code.

It needs Python 3.12 and the package `graphon`. Each message is a line of JSON.
"""

import json
import logging
import sys
from threading import Lock
from types import SimpleNamespace

from graphon.dsl import code_runtime, loads, node_factory
from graphon.model_runtime.entities import llm_entities as llm
from graphon.model_runtime.entities.message_entities import AssistantPromptMessage
from graphon.model_runtime.entities.model_entities import ModelFeature
from graphon.workflow_type_encoder import WorkflowRuntimeTypeConverter
from jinja2.sandbox import SandboxedEnvironment

one_at_a_time = Lock()


def ask(**request):
    with one_at_a_time:
        plain = WorkflowRuntimeTypeConverter().to_json_encodable(request)
        print(json.dumps(plain), flush=True)
        reply = json.loads(input())
    if "error" in reply:
        raise code_runtime.SandboxCodeExecutionError(reply["error"])
    return reply["value"]


class ScriptedModel:
    provider, model_name, stop = "scripted", "scripted", None

    def __init__(self):
        self.parameters = {}

    def get_model_schema(self):
        return SimpleNamespace(
            features=[ModelFeature.VISION],
            model_properties={},
            parameter_rules=[],
            supports_prompt_content_type=lambda _: True,
        )

    def get_llm_num_tokens(self, prompt_messages):
        return 0

    def is_structured_output_parse_error(self, error):
        return False

    def _chunk(self, prompt_messages, schema=None):
        messages = [[one.role.value, one.get_text_content()] for one in prompt_messages]
        text = ask(messages=messages, schema=schema)
        delta = llm.LLMResultChunkDelta(index=0, message=AssistantPromptMessage(content=text))
        return text, {"model": "scripted", "prompt_messages": prompt_messages, "delta": delta}

    def invoke_llm(self, *, prompt_messages, **_):
        yield llm.LLMResultChunk(**self._chunk(prompt_messages)[1])

    def invoke_llm_with_structured_output(self, *, prompt_messages, json_schema, **_):
        text, fields = self._chunk(prompt_messages, dict(json_schema))
        yield llm.LLMResultChunkWithStructuredOutput(**fields, structured_output=json.loads(text))


def outputs_of(job):
    try:
        engine = loads(job["text"], start_inputs=job["inputs"], workers=1)
        for name, value in job["system"].items():
            engine.runtime_state.variable_pool.add(("sys", name), value)
    except Exception as error:
        return {"refused": str(error)}
    try:
        *_, last = engine.run()
        return {"outputs": WorkflowRuntimeTypeConverter().to_json_encodable(last.outputs)}
    except Exception as error:
        return {"failed": str(error)}


logging.disable()
factory = node_factory.SlimDslNodeFactory
factory._resolve_slim_llm_settings = lambda *_, **__: None
factory._create_slim_llm_runtime = lambda _, *, data, **__: (dict(data), ScriptedModel())
# The files hold strangers' code, so it runs in mendflow's sandbox.
code_runtime.SandboxCodeExecutor.execute = lambda _, *, language, code, inputs: ask(
    language=str(language.value), code=code, inputs=inputs
)
node_factory._DefaultJinja2TemplateRenderer.render_template = lambda _, template, variables: (
    SandboxedEnvironment().from_string(template).render(variables)
)
while line := sys.stdin.readline():
    print(json.dumps(outputs_of(json.loads(line))), flush=True)
