"""The messages of Dify's service API, for callers that keep their Dify client."""

from mendflow.formats.dify_service.apps import App, app_of
from mendflow.formats.dify_service.events import Narrator
from mendflow.formats.dify_service.requests import RunRequest, task_inputs

__all__ = ["App", "Narrator", "RunRequest", "app_of", "task_inputs"]
