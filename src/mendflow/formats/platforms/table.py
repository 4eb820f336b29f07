"""The platforms that workflows come from and go back to."""

from mendflow.formats.coze import COZE
from mendflow.formats.dify import DIFY
from mendflow.formats.n8n import N8N
from mendflow.formats.platforms.conversion import Platform

PLATFORMS: list[Platform] = [DIFY, N8N, COZE]
