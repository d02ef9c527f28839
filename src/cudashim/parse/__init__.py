"""Stage 1: what a command line says, by each compiler's own rules."""
