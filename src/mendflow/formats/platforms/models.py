"""Model names, between a platform's providers and litellm's."""

import re

# By a provider's name on any of the platforms, in lower case and without punctuation.
_PREFIXES = {
    "anthropic": ("anthropic", "claude"),
    "azure": ("azureopenai", "azure"),
    "azure_ai": ("azureaistudio",),
    "bedrock": ("bedrock", "awsbedrock"),
    "cohere_chat": ("cohere",),
    "dashscope": ("tongyi", "qwen", "dashscope"),
    "deepseek": ("deepseek",),
    "fireworks_ai": ("fireworks",),
    "gemini": ("google", "gemini", "googlegemini", "googlepalm"),
    "groq": ("groq",),
    "huggingface": ("huggingfacehub", "huggingfaceinference", "openhuggingfaceinference"),
    "minimax": ("minimax",),
    "mistral": ("mistral", "mistralai", "mistralcloud"),
    "moonshot": ("moonshot", "kimi"),
    "nvidia_nim": ("nvidia", "nvidianim"),
    "ollama_chat": ("ollama",),
    "openrouter": ("openrouter",),
    "perplexity": ("perplexity",),
    "sagemaker_chat": ("sagemaker",),
    "together_ai": ("togetherai",),
    "vercel_ai_gateway": ("vercelaigateway",),
    "vertex_ai": ("vertexai", "googlevertex"),
    "volcengine": ("volcengine", "volcenginemaas", "doubao", "ark"),
    "xai": ("x", "xai", "xaigrok"),
    "zai": ("zhipuai", "zhipu"),
}
_PREFIX_OF = {name: prefix for prefix, names in _PREFIXES.items() for name in names}


def litellm_name(provider: str, model: str) -> str:
    """A provider that litellm does not know is reached as OpenAI is, at OPENAI_BASE_URL."""
    name = re.sub(r"[^a-z0-9]", "", provider.rpartition("/")[2].lower())
    prefix = _PREFIX_OF.get(name, "openai")
    return f"{prefix}/{model.removeprefix('models/') if prefix == 'gemini' else model}"


def platform_model(name: str) -> tuple[str, str]:
    """A litellm name as the provider's commonest name on the platforms, and the model."""
    prefix, slash, model = name.partition("/")
    if not slash:
        return "anthropic" if name.startswith("claude") else "openai", name
    return _PREFIXES.get(prefix, (prefix,))[0], model
