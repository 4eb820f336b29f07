"""`mendflow demo`: a support desk breaks and heals. Only the shop and the model are staged."""
