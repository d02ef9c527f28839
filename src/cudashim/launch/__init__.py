"""The per-compile path: from argv to exec."""
