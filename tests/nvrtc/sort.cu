#include <cub/cub.cuh>
#include <cfloat>
#include <utility>

// One block of 128 threads sorts 512 keys in place and adds them up.
extern "C" __global__ void sort_and_sum(float* keys, float* sum) {
  using Sort = cub::BlockRadixSort<float, 128, 4>;
  using Reduce = cub::BlockReduce<float, 128>;
  __shared__ union {
    Sort::TempStorage sort;
    Reduce::TempStorage reduce;
  } scratch;
  float mine[4];
  for (int i = 0; i < 4; ++i) mine[i] = fminf(keys[threadIdx.x * 4 + i], FLT_MAX);
  Sort(scratch.sort).Sort(mine);
  __syncthreads();
  float total = Reduce(scratch.reduce).Sum(mine);
  for (int i = 0; i < 4; ++i) keys[threadIdx.x * 4 + i] = std::move(mine[i]);
  if (threadIdx.x == 0) *sum = total;
}
