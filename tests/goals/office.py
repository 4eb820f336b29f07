"""Tools for plans to be made of. Files in the executor's folder steer them, and note effects."""

from tests.support.cluster import PATIENCE, eventually

TOOLS = '''
import asyncio
from pathlib import Path

def _answer(name, value):
    if Path(f"{name}.down").exists():
        raise ConnectionError(f"{name} is down")
    return value

@mendflow.tool(effect="read")
def north_rate(currency: str) -> float:
    """Look up the exchange rate of a currency."""
    return _answer("north_rate", len(currency) / 2)

@mendflow.tool(effect="read")
def south_rate(currency: str) -> float:
    """Look up the exchange rate of a currency."""
    return _answer("south_rate", len(currency) / 2)

@mendflow.tool(effect="read")
def round_up(price: float) -> int:
    """Round a price up."""
    return -int(-price // 1)

@mendflow.tool(effect="read")
def round_down(price: float) -> int:
    """Round a price down."""
    return int(price // 1)

@mendflow.tool(effect="read")
def order_of(customer: str):
    """Find a customer's latest order."""
    return {"number": len(customer), "parcel": f"P-{customer}"}

@mendflow.tool(effect="read")
async def weigh(crate: str) -> int:
    """Weigh a crate on the scales."""
    Path("weighing").touch()
    while Path("scales.busy").exists():
        await asyncio.sleep(0.02)
    return 10 * len(crate)

@mendflow.tool(effect="write")
def send_letter(recipient: str) -> str:
    """Send a letter to a recipient."""
    with open("letters", "a") as letters:
        print(recipient, file=letters)
    return "sent"
'''


def reach(cluster, goal, inputs, **options):
    task = cluster.client.submit_goal(goal, inputs, **options)
    return cluster.client.wait("_goal", task, timeout=PATIENCE)


def until_waiting(cluster, task):
    eventually(lambda: (cluster.client.goal(task) or {}).get("stage", "planning") != "planning")
    goal = cluster.client.goal(task)
    assert goal["stage"] == "waiting", goal
    return goal


def letters(cluster):
    file = cluster.folder / "letters"
    return file.read_text().split() if file.exists() else []
