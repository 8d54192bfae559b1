// What a search asks of the CPU and of the GPU: to offer a Ranking every row that may belong in it.
#pragma once

#include <memory>
#include <span>

#include "core/exec/processors.h"
#include "core/match/kernel_choice.h"
#include "core/match/ranking.h"

namespace pgp::match {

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
  virtual size_t batch_size(const Problem& problem, const Attempt& attempt) = 0;
  // `queries` ascend. Two passes may be under way at once, and finish in the order of their starts.
  virtual std::unique_ptr<Pass> start(const Problem& problem, Buffer<RowNumber> queries,
                                      const Attempt& attempt) = 0;
};

}  // namespace pgp::match
