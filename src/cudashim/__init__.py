"""A launcher for nvcc, clang and gcc that puts the right CUDA headers first."""
