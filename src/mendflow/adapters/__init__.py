"""Everything that touches the outside: the bus, models, tools, sandboxes and storage."""
