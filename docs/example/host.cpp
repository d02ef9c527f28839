#include <cub/version.cuh>
#include <some_library.h>

int host_cub_version() { return CUB_VERSION; }
