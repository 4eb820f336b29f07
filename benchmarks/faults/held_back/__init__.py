"""The workflows that are kept for the final figures. Do not read them while tuning."""
