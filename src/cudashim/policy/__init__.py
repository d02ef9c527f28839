"""Stage 3: the rules, from layered TOML files."""
