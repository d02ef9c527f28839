"""Stage 4: the smallest edit to a command that satisfies the policy."""
