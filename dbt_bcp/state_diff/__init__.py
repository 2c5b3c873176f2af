"""What differs between two compiled states of a project: a branch (head) and its base."""
