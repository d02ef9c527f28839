"""Stage 2: the effective search order, and what its directories hold."""
