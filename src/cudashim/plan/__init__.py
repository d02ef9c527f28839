"""From a call to a plan: the search order, its groups, and one module for each pass."""
