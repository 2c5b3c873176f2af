"""Which Jinja produced which part of the compiled SQL, worked out without running it."""
