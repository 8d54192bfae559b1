// The innermost loop of the tiled kernel: one group of queries against panels of rows.
#pragma once

#include <array>

#include "core/match/quantizer.h"
#include "cpu/families.h"

namespace pgp::cpu::match {

// A group or a panel holds its members' first column, then their second, and so on.
inline constexpr size_t kGroupQueries = 12;
inline constexpr size_t kPanelRows = 32;

// For each query of a group, a bit for each row of a panel.
using PanelHits = std::array<uint32_t, kGroupQueries>;

struct PanelRun {
  const float* group;
  const float* cutoffs;  // for each query; NaN lets nothing pass
  const float* panels;
  const float* biases;  // for each row
  size_t count;         // of panels
};

// Returns the first panel in which some score is within its query's cutoff, or run.count.
size_t find_hits(const Quantizer& quantizer, const PanelRun& run, PanelHits& hits);

}  // namespace pgp::cpu::match
