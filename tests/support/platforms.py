"""Small files of Dify, n8n and Coze, built from the few settings that matter to a test."""

from itertools import pairwise


def _links(names, links):
    """`a>b`, or `a:port>b`. Without any, the nodes are a chain."""
    if links is None:
        return [(a, "", b) for a, b in pairwise(names)]
    pairs = (link.split(">") for link in links)
    return [(*source.partition(":")[::2], target) for source, target in pairs]


class n8n:
    @staticmethod
    def node(type, version=1, settings=None, **parameters):
        package = "@n8n/n8n-nodes-langchain" if type.startswith("ai.") else "n8n-nodes-base"
        full = f"{package}.{type.removeprefix('ai.')}"
        return {"type": full, "typeVersion": version, "parameters": parameters, **(settings or {})}

    @staticmethod
    def file(nodes, links=None, parts=(), name="Test"):
        """A target may name its input, as `b:1`. `parts` are (sub-node, connection, node)."""
        connections = {}
        chain = [one for one in nodes if one not in {part[0] for part in parts}]
        for source, output, target in _links(chain, links):
            outputs = connections.setdefault(source, {}).setdefault("main", [])
            outputs += [[] for _ in range(int(output or 0) + 1 - len(outputs))]
            target, _, index = target.partition(":")
            outputs[int(output or 0)].append(
                {"node": target, "type": "main", "index": int(index or 0)}
            )
        for part, kind, node in parts:
            connections[part] = {kind: [[{"node": node, "type": kind, "index": 0}]]}
        placed = [
            {"name": key, "position": [0, 100 * n], **one}
            for n, (key, one) in enumerate(nodes.items())
        ]
        return {
            "name": name,
            "nodes": placed,
            "connections": connections,
            "settings": {"executionOrder": "v1"},
        }

    @classmethod
    def code(cls, source, settings=None, **parameters):
        return cls.node("code", 2, settings, jsCode=source, **parameters)

    @classmethod
    def set(cls, keep=False, **fields):
        """A field is its value, or (type, value)."""
        typed = {
            name: one if isinstance(one, tuple) else ("string", one) for name, one in fields.items()
        }
        rows = [{"id": name, "name": name, "type": t, "value": v} for name, (t, v) in typed.items()]
        return cls.node("set", 3.4, assignments={"assignments": rows}, includeOtherFields=keep)

    @classmethod
    def when(cls, left, operator, right="", type="if"):
        kind, operation = operator.split(".")
        row = {
            "leftValue": left,
            "rightValue": right,
            "operator": {"type": kind, "operation": operation},
        }
        options = {"caseSensitive": True, "typeValidation": "strict", "version": 2}
        return cls.node(
            type, 2.2, conditions={"options": options, "conditions": [row], "combinator": "and"}
        )


class dify:
    @staticmethod
    def file(nodes, links=None, mode="workflow", **workflow):
        """A node's id is its key, and its title that with a capital."""
        graph = {
            "nodes": [
                {
                    "id": key,
                    "type": "custom",
                    "position": {"x": 300 * n, "y": 0},
                    "data": {"title": key.title(), **data},
                }
                for n, (key, data) in enumerate(nodes.items())
            ],
            "edges": [
                {"source": a, "sourceHandle": port or "source", "target": b}
                for a, port, b in _links(nodes, links)
            ],
        }
        return {
            "app": {"mode": mode, "name": "Test"},
            "kind": "app",
            "version": "0.3.0",
            "workflow": {"graph": graph, **workflow},
        }

    @staticmethod
    def _variables(selectors):
        return [
            {"variable": name, "value_selector": one.split(".")} for name, one in selectors.items()
        ]

    @staticmethod
    def start(**kinds):
        return {
            "type": "start",
            "variables": [{"variable": k, "type": v, "required": True} for k, v in kinds.items()],
        }

    @classmethod
    def end(cls, **selectors):
        return {"type": "end", "outputs": cls._variables(selectors)}

    @classmethod
    def code(cls, source, outputs, **selectors):
        declared = {name: {"type": kind} for name, kind in outputs.items()}
        return {
            "type": "code",
            "code_language": "python3",
            "code": source,
            "outputs": declared,
            "variables": cls._variables(selectors),
        }

    @classmethod
    def template(cls, text, /, **selectors):
        return {
            "type": "template-transform",
            "template": text,
            "variables": cls._variables(selectors),
        }

    @staticmethod
    def llm(prompt, **more):
        model = {
            "provider": "langgenius/openai/openai",
            "name": "small",
            "mode": "chat",
            "completion_params": {},
        }
        return {
            "type": "llm",
            "model": model,
            "prompt_template": [{"role": "user", "text": prompt}],
            **more,
        }

    @staticmethod
    def http(url, **more):
        return {
            "type": "http-request",
            "method": "get",
            "url": url,
            "headers": "",
            "params": "",
            "body": {"type": "none"},
            **more,
        }

    @staticmethod
    def when(selector, operator, value=""):
        row = {
            "variable_selector": selector.split("."),
            "comparison_operator": operator,
            "value": value,
        }
        return {
            "type": "if-else",
            "cases": [{"case_id": "true", "logical_operator": "and", "conditions": [row]}],
        }


class coze:
    @staticmethod
    def file(nodes, links=None):
        placed = [
            {"id": key, "type": kind, "data": {"nodeMeta": {"title": key.title()}, **data}}
            for key, (kind, data) in nodes.items()
        ]
        edges = [
            {"sourceNodeID": a, "targetNodeID": b, "sourcePortID": port}
            for a, port, b in _links(nodes, links)
        ]
        return {"nodes": placed, "edges": edges}

    @staticmethod
    def value(given):
        """`node.field:type` is a reference, and anything else a constant."""
        if not isinstance(given, str) or ":" not in given or " " in given:
            kind = {str: "string", int: "integer", float: "float", bool: "boolean"}[type(given)]
            return {"type": kind, "value": {"type": "literal", "content": given}}
        path, kind = given.split(":")
        node, name = path.split(".", 1)
        return {
            "type": kind,
            "value": {
                "type": "ref",
                "content": {"source": "block-output", "blockID": node, "name": name},
            },
        }

    @classmethod
    def named(cls, values):
        return [{"name": name, "input": cls.value(one)} for name, one in values.items()]

    @staticmethod
    def _declared(kinds):
        return [{"name": name, "type": kind, "required": True} for name, kind in kinds.items()]

    @classmethod
    def start(cls, **kinds):
        return "1", {"outputs": cls._declared(kinds)}

    @classmethod
    def end(cls, **values):
        return "2", {
            "inputs": {"terminatePlan": "returnVariables", "inputParameters": cls.named(values)}
        }

    @classmethod
    def code(cls, source, outputs, language=3, **values):
        inputs = {"code": source, "language": language, "inputParameters": cls.named(values)}
        return "5", {"inputs": inputs, "outputs": cls._declared(outputs)}

    @classmethod
    def llm(cls, prompt, **values):
        settings = cls.named({"modleName": "small", "prompt": prompt, "responseFormat": 0})
        return "3", {
            "inputs": {"llmParam": settings, "inputParameters": cls.named(values)},
            "outputs": cls._declared({"output": "string"}),
        }

    @classmethod
    def text(cls, text, **values):
        inputs = {
            "method": "concat",
            "concatParams": cls.named({"concatResult": text}),
            "inputParameters": cls.named(values),
        }
        return "15", {"inputs": inputs, "outputs": cls._declared({"output": "string"})}

    @classmethod
    def plugin(cls, name, outputs, **values):
        inputs = {"apiParam": cls.named({"apiName": name}), "inputParameters": cls.named(values)}
        return "4", {"inputs": inputs, "outputs": cls._declared(outputs)}

    @classmethod
    def when(cls, left, operator, right):
        row = {
            "operator": operator,
            "left": {"input": cls.value(left)},
            "right": {"input": cls.value(right)},
        }
        return "8", {"inputs": {"branches": [{"condition": {"logic": 2, "conditions": [row]}}]}}

    @classmethod
    def merge(cls, *values):
        group = {"name": "value", "variables": [cls.value(one) for one in values]}
        return "32", {
            "inputs": {"mergeGroups": [group]},
            "outputs": cls._declared({"value": "string"}),
        }
