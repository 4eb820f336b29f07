"""What mendflow is made of: workflows, expressions, events and messages. No I/O here."""
