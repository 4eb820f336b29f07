"""Workflows of Dify, n8n and Coze. Each `document` is imported, and then broken."""
