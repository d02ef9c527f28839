"""Sources for NVRTC, which has no search path and no standard library."""
