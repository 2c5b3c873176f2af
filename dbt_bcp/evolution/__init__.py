"""Schema changes: what they reach, and what each model wants done about them."""
