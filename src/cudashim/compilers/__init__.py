"""nvcc, gcc and clang behind one interface: option table, parser, probe and the spelling of flags."""
