"""The pass that orders include directories."""
