// Quantized queries and rows, laid out as the tiled and the tensor kernel load them.
#pragma once

#include "core/match/quantizer.h"
#include "cuda/match/candidates.h"

namespace pgp::gpu::match {

// Both sides are padded to whole tiles, and are followed by one more tile's first columns, which
// the kernels load ahead and never use.
struct Operands {
  const void* queries;
  const void* rows;
  const float* biases;  // NaN for padding
  const RowNumber* row_numbers;
  uint32_t columns;  // with padding
};

// Floats: a tile's first column, then its second, and so on.
struct TiledLayout {
  static constexpr size_t kTile = 128;
  static constexpr size_t kColumnsAhead = 16;

  PGP_HOST_DEVICE static size_t place(size_t member, uint32_t column, uint32_t columns) {
    return (member / kTile * columns + column) * kTile + member % kTile;
  }
};

// Halves, in the order of the registers of mma.m16n8k16: for each tile and each step of 16 columns,
// four fragments of 16 members, in which each lane finds its eight values side by side.
struct TensorLayout {
  static constexpr size_t kTile = 64;
  static constexpr size_t kStep = 16;
  static constexpr size_t kColumnMultiple = 2 * kStep;

  PGP_HOST_DEVICE static size_t place(size_t member, uint32_t column, uint32_t columns, Side side) {
    const size_t step = member / kTile * (columns / kStep) + column / kStep;
    const size_t fragment = step * 4 + member % kTile / 16;
    const size_t lane = member % 8 * 4 + column % 8 / 2;
    const size_t later_member = member % 16 / 8;
    const size_t later_column = column % 16 / 8;
    const size_t pair =
        side == Side::kQuery ? later_member + 2 * later_column : 2 * later_member + later_column;
    return (fragment * 32 + lane) * 8 + pair * 2 + column % 2;
  }
};

void compare_in_tiles(Call& call, const Quantizer& quantizer, const Operands& operands,
                      size_t first_tile, size_t end_tile, const Lists& lists);
void compare_on_tensor_cores(Call& call, const Operands& operands, size_t first_tile,
                             size_t end_tile, const Lists& lists);

}  // namespace pgp::gpu::match
