"""Facts about compilers and toolkits, probed once and cached."""
