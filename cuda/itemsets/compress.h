// Cutting rows of bitmaps down to the baskets that hold a prefix.
#pragma once

#include <optional>

#include "cuda/itemsets/kernels.h"

namespace pgp::gpu::itemsets {

// See Processor::compress. `all` has the whole width of the bitmaps.
std::optional<Buffer<Word>> compress_rows(Call& call, const Slice& all, const Batch& batch,
                                          const BatchView& view, std::span<const uint32_t> counts);

}  // namespace pgp::gpu::itemsets
