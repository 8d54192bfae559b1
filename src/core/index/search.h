// The rows of an index that may be nearest to some patterns.
#pragma once

#include "core/index/processor.h"

namespace pgp::index {

struct Proposal {
  double least_distance;
  uint64_t handle;
  uint32_t page;
  uint32_t padding = 0;

  bool operator<(const Proposal& other) const { return least_distance < other.least_distance; }
};

struct Proposals {
  Buffer<Proposal> rows;  // sorted
  // No other row that passes the filter is nearer. Empty if there is no other row.
  std::optional<double> frontier;
};

// Answers all the queries in one pass.
std::vector<Proposals> propose(Call& call, Processors<Processor>& processors, const IndexCopy& copy,
                               std::span<const Search* const> searches);

}  // namespace pgp::index
