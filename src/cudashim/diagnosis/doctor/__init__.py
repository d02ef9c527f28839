"""Examining a shell: its toolkits, its compilers and its environments."""
