import mendflow


@mendflow.tool(effect="write")
def transfer(payee: str, amount: float) -> dict:
    """Send money. Call your bank here."""
    return {"payee": payee, "amount": amount}
