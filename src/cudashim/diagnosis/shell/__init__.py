"""What would stop a build in this shell before it compiles anything. `doctor` and a failed `run` share these checks."""
