// A kernel that compares queries with a slice of packed rows, and lists those within the cutoffs.
#pragma once

#include <memory>

#include "cuda/match/bit_lists.h"

namespace pgp::gpu::match {

// All rows that it is given are on the GPU, and stay there while it uses them.
class BitSelector {
 public:
  virtual ~BitSelector() = default;

  // The GPU memory that it takes for each row and each query.
  virtual size_t bytes_per_row() const = 0;

  virtual void load_queries(const Rows& queries) = 0;
  // `slice` begins at `first_row` of the table. Each row's code is its rank in the TieOrder.
  virtual void load_rows(const Rows& slice, size_t first_row) = 0;

  // The slice is cut into tiles of this many rows, in an order that has nothing to do with the
  // table's.
  virtual size_t tile_rows() const = 0;
  virtual void compare(size_t first_tile, size_t end_tile, const BitLists& lists) = 0;
};

std::unique_ptr<BitSelector> make_bit_scan(Call& call, size_t width);
std::unique_ptr<BitSelector> make_bit_tiles(Call& call, size_t width, bool on_tensor_cores);

}  // namespace pgp::gpu::match
