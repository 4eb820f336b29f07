import mendflow


@mendflow.tool(effect="idempotent")
def open_ticket(text: str) -> dict:
    """Open a ticket. A real help desk is given the key, so that a repeat opens no second one."""
    return {"id": f"T-{mendflow.idempotency_key()[:6]}", "text": text}
