"""Faults that no search order can mend. Each check looks at the plan of one compile."""
