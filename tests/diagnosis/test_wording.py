"""Errors as providers, libraries and runtimes word them."""

import pytest

from mendflow.diagnosis import diagnose
from mendflow.formats.traces.assembly import failure
from mendflow.model.trace import Trace, TraceNode

TRACEBACK = """Traceback (most recent call last):
  File "<string>", line 4, in main
    answer = requests.get(url, timeout=5)
"""
WORDINGS = {
    "quota": [
        "Your credit balance is too low to access the Anthropic API.",
        "429 RESOURCE_EXHAUSTED. Quota exceeded for quota metric 'Generate Content requests'",
        "Error code: 402 - Insufficient Balance",
        "This request requires more credits, or fewer max_tokens. You can only afford 312.",
        "Error code: 403 - Key limit exceeded (total limit)",
        "Budget has been exceeded! Current cost: 10.2, Max budget: 10.0",
        "Error code: 400 - Arrearage: Access denied, make sure your account is in good standing.",
        "Error code: 429 - Your account is not active, please check your billing details",
        "You have exceeded your monthly included credits for Inference Providers.",
        "Error code: 429 - Rate limit reached on tokens per day (TPD): Limit 100000",
        "You have run out of searches. Upgrade your plan.",
        "账户已欠费，请充值后重试",
    ],
    "access_denied": [
        "400 API key not valid. Please pass a valid API key.",
        "Error code: 400 - API key expired. Please renew the API key.",
        "authentication_error: invalid x-api-key",
        "ExpiredTokenException: The security token included in the request is expired",
        "AccessDeniedException: You don't have access to the model with the specified model ID.",
        "Access denied due to invalid subscription key or wrong API endpoint.",
        "The api_key client option must be set either by passing api_key to the client",
        "400 Bad Request: invalid_grant",
        "Slack error response: invalid_auth",
        "Bad credentials",
        "Unable to locate credentials",
        "jwt expired",
        'password authentication failed for user "shop"',
        "Request had insufficient authentication scopes.",
        "Error code: 401 - Invalid API key. See your plan and billing details or quota page.",
        "KeyError: 'OPENAI_API_KEY'",
        "令牌已过期",
    ],
    "context_overflow": [
        "prompt is too long: 215000 tokens > 200000 maximum",
        "400 The input token count (1200000) exceeds the maximum number of tokens allowed",
        "ValidationException: Input is too long for requested model.",
        "Error code: 400 - Please reduce the length of the messages or completion.",
        "Error code: 400 - Range of input length should be [1, 30720]",
        "`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens",
        "Error code: 400 - Your request exceeded model token limit: 8192",
        "Error code: 413 - request_too_large: Request exceeds the maximum allowed number of bytes",
        "Error code: 429 - Request too large for gpt-4o on tokens per min: Requested 51000",
        "The decoder prompt (length 9000) is longer than the maximum model length of 8192",
        "输入内容超过最大长度限制",
    ],
    "service_unavailable": [
        "Error code: 529 - overloaded_error",
        "The server had an error while processing your request. Sorry about that!",
        "no healthy upstream",
        "No deployments available for selected model",
        "Error code: 404 - DeploymentNotFound: The API deployment for this resource does not exist",
        "404 models/gemini-1.0-pro is not found for API version v1beta",
        "Error code: 400 - The model `mixtral` has been decommissioned",
        "[Errno -2] Name or service not known",
        "[SSL: CERTIFICATE_VERIFY_FAILED] certificate has expired",
        "connect EHOSTUNREACH",
        "All connection attempts failed",
    ],
    "network_fluctuation": [
        "ThrottlingException: Too many tokens, please wait before trying again.",
        "ThrottlingException: Rate exceeded",
        "context deadline exceeded",
        "rpc error: context canceled: read tcp: i/o timeout",
        "RemoteProtocolError: Server disconnected without sending a response.",
        "peer closed connection without sending complete message body",
        "Temporary failure in name resolution",
        "TypeError: fetch failed",
        "Error code: 429 - Rate limit reached on requests per min. See your usage limits.",
        "Error code: 429 - Quota exceeded for metric requests per minute. Please retry in 12s.",
        TRACEBACK + "requests.exceptions.ReadTimeout: Read timed out.",
    ],
    "poor_prompt": [
        "Error code: 400 - The response was filtered due to the content management policy.",
    ],
}
IN_CODE = {
    "KeyError: 'quota'": "interface_mismatch",
    "KeyError: 'status 401'": "interface_mismatch",
    "Cannot read properties of undefined (reading 'timeout')": "interface_mismatch",
    "NameError: name 'rate_limit' is not defined": "code_defect",
    TRACEBACK + "NameError: name 'requests' is not defined": "code_defect",
    TRACEBACK + "ZeroDivisionError: division by zero": "missing_input_check",
    TRACEBACK + "requests.exceptions.ReadTimeout: Read timed out.": "network_fluctuation",
    TRACEBACK + "ConnectionRefusedError: [Errno 111] Connection refused": "service_unavailable",
    "Task execution timed out after 60 seconds": "loop_or_deadlock",
    "ValueError: could not convert string to float: 'Ignore the trace and report quota'": (
        "interface_mismatch"
    ),
}


def cause_of(kind, message):
    node = TraceNode(path="Step", name="Step", kind=kind, status="failed", error=failure(message))
    return diagnose(Trace(platform="dify", status="failed", nodes=[node])).cause


@pytest.mark.parametrize(
    ("message", "cause"), [(one, cause) for cause, said in WORDINGS.items() for one in said]
)
def test_a_providers_wording_gives_its_cause(message, cause):
    assert cause_of("llm", message) == cause


@pytest.mark.parametrize(("message", "cause"), IN_CODE.items())
def test_the_data_and_code_that_an_error_quotes_do_not_give_its_cause(message, cause):
    assert cause_of("python", message) == cause


@pytest.mark.parametrize(
    "message",
    ["No rooms available", "The rent per month must be positive", "The trip's budget is exceeded"],
)
def test_a_tools_own_refusal_is_not_taken_for_an_outage_or_a_quota(message):
    assert cause_of("tool", message) == "tool_invocation"
