#include <cub/cub.cuh>

struct Less {
  __device__ bool operator()(int a, int b) const { return a < b; }
};
struct Minus {
  __device__ int operator()(int a, int b) const { return a - b; }
};

#define WITH(Name, ...)                     \
  using Name = __VA_ARGS__;                 \
  __shared__ Name::TempStorage Name##_room; \
  Name(Name##_room)

extern "C" __global__ void collectives(int* data, unsigned* counts) {
  int items[2], flags[2];
  WITH(Load, cub::BlockLoad<int, 32, 2, cub::BLOCK_LOAD_WARP_TRANSPOSE>).Load(data, items);
  WITH(Scan, cub::BlockScan<int, 32>).ExclusiveSum(items, items);
  WITH(Merge, cub::BlockMergeSort<int, 32, 2>).Sort(items, Less());
  WITH(Exchange, cub::BlockExchange<int, 32, 2>).BlockedToStriped(items, items);
  WITH(Heads, cub::BlockDiscontinuity<int, 32>).FlagHeads(flags, items, Less());
  WITH(Difference, cub::BlockAdjacentDifference<int, 32>).SubtractLeft(items, items, Minus());
  WITH(Histogram, cub::BlockHistogram<int, 32, 2, 32>).Histogram(flags, counts);
  WITH(Shuffle, cub::BlockShuffle<int, 32>).Rotate(items[0], items[1]);
  WITH(WarpSort, cub::WarpMergeSort<int, 2>).Sort(items, Less());
  WITH(WarpScan, cub::WarpScan<int>).InclusiveSum(items[0], items[0]);
  WITH(WarpReduce, cub::WarpReduce<int>).Sum(items[0]);
  items[1] += cub::ThreadLoad<cub::LOAD_CG>(data) + cub::LowerBound(data, 4, 7);
  WITH(Store, cub::BlockStore<int, 32, 2, cub::BLOCK_STORE_VECTORIZE>).Store(data, items);
}
