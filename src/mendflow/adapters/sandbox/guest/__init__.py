"""What runs inside the sandbox's processes. It imports nothing from the rest of mendflow."""
