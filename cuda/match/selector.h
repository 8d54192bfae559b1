#pragma once

#include <memory>

#include "core/match/kernel_choice.h"
#include "cuda/match/candidates.h"

namespace pgp::gpu::match {

// One kernel, with the queries and the slice of rows in the form that it reads.
class Selector {
 public:
  virtual ~Selector() = default;

  // The GPU memory that the selector takes.
  virtual size_t bytes_per_query() const = 0;
  virtual size_t bytes_per_row() const { return 0; }

  virtual void load_queries(const Problem& problem, std::span<const RowNumber> queries) = 0;
  // `slice` is on the GPU, and begins at `first_row` of the table. A row of bits has its rank in
  // the TieOrder for a code.
  virtual void load_rows(const Rows& slice, size_t first_row) = 0;
  // Whether the selector has all the table's rows already, and needs no load_rows().
  virtual bool holds_table() const { return false; }
  virtual Calibration calibration() const { return {}; }

  // The slice is cut into tiles of this many rows, in an order that has nothing to do with the
  // table's.
  virtual size_t tile_rows() const = 0;
  virtual void compare(size_t first_tile, size_t end_tile, const Candidates& candidates) = 0;
};

std::unique_ptr<Selector> make_scan_selector(Call& call, const Problem& problem);
// The tiled or the tensor kernel. Given the whole table on the GPU, the selector keeps the
// quantized rows with the problem's input, if they fit.
std::unique_ptr<Selector> make_quantized_selector(Call& call, const Problem& problem, Kernel kernel,
                                                  const Rows* resident);
std::unique_ptr<Selector> make_bit_tiles(Call& call, size_t width, bool on_tensor_cores);

}  // namespace pgp::gpu::match
