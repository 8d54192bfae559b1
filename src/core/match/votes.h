// Predictions from the outcomes of each query's neighbours.
#pragma once

#include "core/match/search.h"

namespace pgp::match {

enum class Weights : uint8_t { kUniform, kDistance, kLinear };

struct Vote {
  Code label;
  double share;
};

// For each query, every label among its neighbours. The winner comes first.
struct Ballots {
  Buffer<size_t> ends;
  Buffer<Vote> votes;

  std::span<const Vote> of(size_t query) const {
    return {votes.data() + (query == 0 ? 0 : ends[query - 1]), votes.data() + ends[query]};
  }
};

// The table's outcomes are the codes of its labels.
Ballots classify(Call& call, const Problem& problem, Processors<Processor>& processors,
                 Weights weights);

// Predicts NaN for a query with no neighbour.
Buffer<double> regress(Call& call, const Problem& problem, Processors<Processor>& processors,
                       Weights weights);

}  // namespace pgp::match
