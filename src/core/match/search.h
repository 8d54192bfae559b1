// The nearest rows of a table for each of many queries.
#pragma once

#include "core/exec/processors.h"
#include "core/match/processor.h"

namespace pgp::match {

// Finishes `pass`, then searches again for the queries that it leaves open: with the tiled kernel
// of `processor` if they are many, and in the end on the CPU, which always succeeds.
void complete_pass(Call& call, Pass& pass, Processor& processor, Processors<Processor>& processors,
                   Ranking& ranking);

// Calls `take` with the sorted neighbours of one batch of queries after another. A query that the
// metric cannot use has no neighbours. With `limits_results`, more than max_results neighbours are
// an error.
void search(Call& call, const Problem& problem, Processors<Processor>& processors,
            bool limits_results, FunctionRef<void(const Ranking&)> take);

// Every query's neighbours, nearest first.
struct NeighbourLists {
  Buffer<size_t> ends;
  Buffer<Neighbour> neighbours;

  std::span<const Neighbour> of(size_t query) const {
    return {neighbours.data() + (query == 0 ? 0 : ends[query - 1]),
            neighbours.data() + ends[query]};
  }
};

NeighbourLists find_neighbours(Call& call, const Problem& problem,
                               Processors<Processor>& processors, bool limits_results);

}  // namespace pgp::match
