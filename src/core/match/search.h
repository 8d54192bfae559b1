// The nearest rows of a table for each of many queries.
//
// A processor compares the queries with all rows in low precision, and offers a Ranking the rows
// that it cannot rule out. The Ranking computes their exact distances, so the answer has the same
// bits on every device. The CPU's kernels read each query's radius as it falls. The GPU's work
// ahead with cutoffs of their own, and prove afterwards that those were wide enough; a query
// without that proof is searched again.
#pragma once

#include <memory>
#include <span>

#include "core/match/kernel_choice.h"
#include "core/match/ranking.h"

namespace pgp::match {

// How a pass is run.
struct PassPlan {
  Kernel kernel = Kernel::kTiled;
  // Whether the pass takes queries that an earlier one left open. Its lists are then much longer.
  bool is_retry = false;
  // For Kernel::kBoxes. If this is null, the pass finds or makes the tree.
  std::shared_ptr<const BoxTree> tree{};
};

// The search of a table for some queries, which may be running in the background.
class Pass {
 public:
  virtual ~Pass() = default;
  // Offers the rows. Returns the queries for which the pass cannot prove that it offered enough,
  // which on the CPU are none. The table may have moved since the start, so it is taken from
  // `ranking`.
  virtual Buffer<RowNumber> finish(Ranking& ranking) = 0;
};

// All problems given to one processor have the same space, and the same table unless that is a
// slice.
class Processor : public ProcessorBase {
 public:
  virtual Kernel choose_kernel(const Problem& problem) const = 0;
  // The most queries that a pass should have.
  virtual size_t batch_size(const Problem& problem, const PassPlan& plan) = 0;
  // `queries` ascend. Two passes may be under way at once, and finish in the order of their starts.
  virtual std::unique_ptr<Pass> start(const Problem& problem, Buffer<RowNumber> queries,
                                      const PassPlan& plan) = 0;
};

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
