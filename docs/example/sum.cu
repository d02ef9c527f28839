#include <cub/block/block_reduce.cuh>
#include <cub/version.cuh>

#include <cstdio>

int host_cub_version();

__global__ void sum(int *total) {
  using Reduce = cub::BlockReduce<int, 128>;
  __shared__ Reduce::TempStorage storage;
  int result = Reduce(storage).Sum(threadIdx.x + 1);
  if (threadIdx.x == 0) *total = result;
}

int main() {
  std::printf("CUB_VERSION %d in device code, %d in host code\n", CUB_VERSION, host_cub_version());
  int *on_gpu, total = 0;
  if (cudaMalloc(&on_gpu, sizeof total) != cudaSuccess) return 0;  // No GPU here.
  sum<<<1, 128>>>(on_gpu);
  cudaMemcpy(&total, on_gpu, sizeof total, cudaMemcpyDeviceToHost);
  std::printf("1 + ... + 128 = %d on the GPU\n", total);
  return total != 8256;
}
