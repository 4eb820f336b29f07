"""LLM workflows that repair themselves."""
