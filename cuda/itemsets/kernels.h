// The GPU's kernels for itemsets: counting a batch of candidates over a slice of the bitmaps,
// compressing bitmaps, and counting items and pairs straight from the baskets.
#pragma once

#include <vector_types.h>

#include <optional>

#include "core/itemsets/itemset_processor.h"
#include "cuda/families.h"
#include "cuda/runtime/device_buffer.h"

namespace pgp::gpu::itemsets {

inline constexpr size_t kVectorBits = 128;
inline constexpr size_t kBlockVectors = kBlockBits / kVectorBits;

// Some whole blocks of every row, measured in vectors.
struct Slice {
  const uint4* vectors;
  size_t stride;
  uint32_t width;
};

// A Batch on the GPU.
struct BatchView {
  const uint32_t* prefix_starts;
  const uint32_t* prefix_rows;
  const uint32_t* candidate_starts;
  Extension* candidates;
  uint32_t prefix_count;
  uint32_t candidate_count;
  size_t weight;
};

// How many blocks of so many rows one launch may read: about 20 ms of the slowest kernel.
inline size_t launch_blocks(Call& call, size_t rows) {
  return (size_t{1} << 24) * device_of(call).multiprocessors() / rows;
}

// One kernel, with what it has worked out for one batch.
class BatchCounter {
 public:
  virtual ~BatchCounter() = default;
  // About how many rows the kernel reads.
  virtual size_t rows_read() const = 0;
  // Queues the launch that adds a slice's baskets to the candidates' counts.
  virtual void count(const Slice& slice) const = 0;
};

// The two strategies of gpuDCI (Silvestri and Orlando, 2012). Transaction-wise, the blocks divide
// the baskets of the same candidates. Candidate-wise, a block has candidates of its own.
std::unique_ptr<BatchCounter> transaction_wise(Call& call, const BatchView& batch);
std::unique_ptr<BatchCounter> candidate_wise(Call& call, const BatchView& batch);
// A product of bit matrices, prefixes by items, for compute capability 8.0 and later.
std::unique_ptr<BatchCounter> tensor(Call& call, const Batch& batch, size_t rows,
                                     const BatchView& view);

// See Processor::compress. `all` has the whole width of the bitmaps.
std::optional<Buffer<Word>> compress_rows(Call& call, const Slice& all, const Batch& batch,
                                          const BatchView& view, std::span<const uint32_t> counts);

// One warp counts all pairs of a basket, so a longer one would hold up a launch.
inline constexpr size_t kLongestBasket = 1024;

Buffer<uint32_t> count_items_directly(Call& call, const Baskets& baskets);
Buffer<Pair> count_pairs_directly(Call& call, const Baskets& baskets, const PairQuery& query);

}  // namespace pgp::gpu::itemsets
