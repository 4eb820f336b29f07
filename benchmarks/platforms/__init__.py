"""How true the imports from Dify, n8n and Coze are to those platforms."""
