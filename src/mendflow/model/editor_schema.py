"""The JSON Schema that gives editors completion. `validate` checks much more."""

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import CoreSchema
from pydantic_core.core_schema import TaggedUnionSchema

from mendflow.model.base import Json
from mendflow.model.workflow import Workflow


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: CoreSchema) -> bool:
        return False

    def tagged_union_schema(self, schema: TaggedUnionSchema) -> JsonSchemaValue:
        """With `oneOf`, an editor would answer one typo with the complaints of every kind."""
        kinds = {str(kind): self.generate_inner(one) for kind, one in schema["choices"].items()}
        return {
            "type": "object",
            "properties": {"kind": {"enum": list(kinds)}},
            "required": ["kind"],
            "allOf": [
                {"if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]}, "then": one}
                for kind, one in kinds.items()
            ],
        }


def workflow_schema() -> dict[str, Json]:
    schema = Workflow.model_json_schema(schema_generator=_ForEditors)
    return {"$schema": _ForEditors.schema_dialect, **schema, "title": "A mendflow workflow"}
