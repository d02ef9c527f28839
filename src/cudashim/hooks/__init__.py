"""Getting in front of the compilers of a whole build."""
