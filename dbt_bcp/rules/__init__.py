"""Rules: what they are, how tests read as rules, and how rules read as tests."""
