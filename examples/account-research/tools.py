import mendflow

ACCOUNTS = {"example freight": {"id": 7, "seats": 40, "active_seats": 11, "renews_in_days": 21}}
TICKETS = {7: [{"subject": "Exports time out", "open_days": 19}]}


@mendflow.tool(effect="read")
def find_account(company: str) -> dict:
    """Find a customer's account by the company's name."""
    if company.lower() not in ACCOUNTS:
        raise mendflow.ToolError(f"no account is called {company}")
    return ACCOUNTS[company.lower()]


@mendflow.tool(effect="read")
def open_tickets(account_id: int) -> list[dict]:
    """List an account's open support tickets."""
    return TICKETS.get(account_id, [])
