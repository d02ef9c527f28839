"""The rules, from layered TOML files."""
