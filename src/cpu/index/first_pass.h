// Scores only the rows that a first pass in bytes leaves. That pass reads the short rows if there
// are any, and else the copy's own panels.
#pragma once

#include "cpu/index/selection.h"

namespace pgp::cpu::index {

class FirstPass {
 public:
  FirstPass(Call& call, const IndexCopy& copy, const ShortRows* short_rows, Selections selections);

  // Takes at most kMostPanelsInStep panels, and adds to `left` the selections that should rather
  // score all their rows.
  void run_step(size_t first, size_t end, Buffer<Selection*>& left);

 private:
  bool takes_distances() const { return copy_.quantizer().form() == pgp::match::Form::kSquares; }
  Buffer<float> query_vectors() const;
  size_t most_hits(size_t panels) const;
  size_t narrow(size_t query, size_t first, std::span<prune::GroupHits> hits) const;
  void score_hits(size_t query, size_t first, std::span<const prune::GroupHits> hits) const;

  const IndexCopy& copy_;
  const ShortRows* short_rows_;
  prune::Encoding encoding_;
  Selections selections_;
  std::vector<Backoff> pauses_;  // in steps, for a query that has had too many hits
  prune::ByteQueries queries_;
};

}  // namespace pgp::cpu::index
