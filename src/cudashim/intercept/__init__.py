"""Getting in front of the compilers of a whole build: the exec hook, the shims, and the parts of `run`."""
