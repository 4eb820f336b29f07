import re
import tomllib
from pathlib import Path

import mendflow
from mendflow.model.settings import Settings
from tests.support.mocks import Say
from tests.support.running import run_yaml

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


async def test_the_receipt_example_sends_its_image(endpoint):
    endpoint.chat({"total": 9.5})
    photo = "data:image/png;base64,AAAA"
    assert (await run_yaml(example("models.md", "yaml"), {"photo": photo})).outputs == {
        "total": 9.5
    }
    assert endpoint.requests[0].prompt[1]["image_url"]["url"] == photo


def test_the_prices_example_is_valid():
    settings = Settings(**tomllib.loads(example("models.md", "toml")))
    assert settings.models["openai/small"].input_price == 0.1


async def test_the_agent_example_calls_its_tools(endpoint):
    @mendflow.tool(name="crm.find", effect="read")
    def find(account: int) -> dict:
        return {"account": account, "tier": "gold"}

    @mendflow.tool
    def save_note(text: str) -> None:
        raise AssertionError

    endpoint.chat(Say(calls=[("crm_find", {"account": 7})]), {"reply": "Gold."})
    ran = await run_yaml(example("agents.md", "yaml"), {"question": "?"}, tools=[find, save_note])
    assert ran.outputs == {"reply": "Gold."}
    offered = [tool["function"]["name"] for tool in endpoint.chats[0]["tools"]]
    assert sorted(offered) == ["crm_find", "save_note", "update_plan"]
    assert endpoint.requests[1].prompt == '{"account": 7, "tier": "gold"}'
