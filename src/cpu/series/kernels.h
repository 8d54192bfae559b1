// One thread's work, with the best instruction set of this CPU.
#pragma once

#include <span>

#include "core/series/matrix.h"
#include "core/series/scan.h"
#include "cpu/families.h"

namespace pgp::cpu::series {

// So many successive windows are summed and abandoned together.
inline constexpr size_t kBoundedAtOnce = 32;

// Appends the windows from `begin` to `end` whose lower bound is within the cutoff. Without a band
// the bound is the sum itself. `begin` is a multiple of kBoundedAtOnce, and `end` too unless it is
// the last position.
void bound_windows(Call& call, const ScanView& scan, size_t begin, size_t end, double cutoff,
                   Buffer<Hit>& hits);

// Replaces each lower bound by the sum along the best warping path, or by infinity if that is
// beyond the cutoff.
void warp_windows(Call& call, const ScanView& scan, double cutoff, std::span<Hit> hits,
                  Buffer<double>& scratch);

// Lowers the keys of the tile's rows, and in a symmetric matrix those of its columns. Other threads
// may do the same at once.
void walk_tile(Call& call, const Matrix& matrix, Scale scale, const Tile& tile, Key* keys);

// The sum of the squared differences of a pair.
double measure_pair(const Matrix& matrix, Scale scale, uint32_t row, uint32_t column);

}  // namespace pgp::cpu::series
