"""Compilation databases: reading them, and rewriting them for clangd."""
