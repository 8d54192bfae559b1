// The kernels that compare queries with the rows of a slice, and list the rows within the cutoffs.
#pragma once

#include <memory>
#include <optional>

#include "core/match/problem.h"
#include "core/match/quantizer.h"
#include "core/match/search.h"
#include "cuda/families.h"
#include "cuda/match/candidates.h"
#include "cuda/runtime/device_buffer.h"

namespace pgp::gpu::match {

// Brings rows to the GPU: once and for all where they fit, and else slice by slice.

// The features of some rows, without their ids.
class DeviceRows : public GpuCopy {
 public:
  DeviceRows(Call& call, const Rows& rows);
  DeviceRows(Call& call, const Rows& rows, std::span<const RowNumber> chosen);

  const Rows& rows() const { return rows_; }
  size_t gpu_bytes() const override { return values_.bytes() + codes_.bytes(); }

 private:
  void upload(Call& call, const Rows& rows);

  DeviceBuffer<std::byte> values_;
  DeviceBuffer<Code> codes_;
  Rows rows_;
};

class DeviceTable {
 public:
  // Makes the table resident, if it belongs to an input and leaves enough memory to work in.
  DeviceTable(Call& call, const Rows& table, const Input* input);

  // All of the table, if it is resident; else null.
  const Rows* resident_rows() const { return resident_ ? &resident_->rows() : nullptr; }
  size_t most_slice_rows() const { return most_slice_rows_; }
  // Returns the rows from `begin` to `end` as the kernels queued from now on see them. The kernels
  // of the slice before must all have been queued.
  Rows fetch(const Rows& table, size_t begin, size_t end);

 private:
  std::shared_ptr<DeviceRows> resident_;
  std::optional<SliceRing> ring_;
  size_t most_slice_rows_;
};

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
  virtual bool has_table() const { return false; }
  virtual Calibration calibration() const { return {}; }

  // The slice is cut into tiles of this many rows, in an order that has nothing to do with the
  // table's.
  virtual size_t tile_rows() const = 0;
  virtual void compare(size_t first_tile, size_t end_tile, const CandidateLists& candidates) = 0;
};

std::unique_ptr<Selector> make_scan_selector(Call& call, const Problem& problem);
// The tiled or the tensor kernel. Given the whole table on the GPU, the selector keeps the
// quantized rows with the problem's input, if they fit.
std::unique_ptr<Selector> make_quantized_selector(Call& call, const Problem& problem, Kernel kernel,
                                                  const Rows* resident);
// The whole table is one tile to this selector.
std::unique_ptr<Selector> make_box_selector(Call& call, const Problem& problem,
                                            std::shared_ptr<const BoxTree> tree);
std::unique_ptr<Selector> make_bit_tiles(Call& call, size_t width, bool on_tensor_cores);

// Both sides are padded to whole tiles, and are followed by one more tile's first columns, which
// the kernels load ahead and never use.
struct Operands {
  const void* queries;
  const void* rows;
  const float* biases;  // NaN for padding
  const RowNumber* row_numbers;
  uint32_t columns;  // with padding
};

// The tiled kernel's layout of floats: a tile's first column, then its second, and so on.
struct TiledLayout {
  static constexpr size_t kTile = 128;
  static constexpr size_t kColumnsAhead = 16;

  PGP_HOST_DEVICE static size_t position(size_t member, uint32_t column, uint32_t columns) {
    return (member / kTile * columns + column) * kTile + member % kTile;
  }
};

// The tensor kernels' layout of half-precision values, by tile and then by step of 16 columns. Rows
// lie as a warpgroup reads them from shared memory: in squares of 8 rows by 8 columns, the step's
// two beside each other. Queries lie as the registers of mma.m16n8k16 take them: in fragments of
// 16, where a lane finds the same four columns of its two queries side by side.
struct TensorLayout {
  static constexpr size_t kTile = 64;
  static constexpr size_t kStep = 16;
  static constexpr size_t kColumnMultiple = 2 * kStep;

  PGP_HOST_DEVICE static size_t position(size_t member, uint32_t column, uint32_t columns,
                                         Side side) {
    const size_t step = member / kTile * (columns / kStep) + column / kStep;
    if (side == Side::kRow) {
      const size_t square = (step * 8 + member % kTile / 8) * 2 + column % kStep / 8;
      return (square * 8 + member % 8) * 8 + column % 8;
    }
    const size_t fragment = step * 4 + member % kTile / 16;
    const size_t lane = member % 8 * 4 + column % kStep / 4;
    const size_t pair = member % 16 / 8 + column % 4 / 2 * 2;
    return (fragment * 32 + lane) * 8 + pair * 2 + column % 2;
  }
};

void compare_in_tiles(Call& call, const Quantizer& quantizer, const Operands& operands,
                      size_t first_tile, size_t end_tile, const ScoreLists& lists);
void compare_on_tensor_cores(Call& call, const Operands& operands, size_t first_tile,
                             size_t end_tile, const ScoreLists& lists);

// compare_in_warpgroups() does the work of compare_on_tensor_cores(), faster where it suits.
bool suits_warpgroups(Call& call, const Operands& operands, const ScoreLists& lists);
void compare_in_warpgroups(Call& call, const Operands& operands, size_t first_tile, size_t end_tile,
                           const ScoreLists& lists);

}  // namespace pgp::gpu::match
