// The best k rows with integer ids, merged from the searches of a table's parts.
#pragma once

#include "core/match/nearest.h"

namespace pgp::match {

class BestMatches {
 public:
  BestMatches(Call& call, size_t k) : call_(call), k_(k) {}

  // No row beyond this distance is wanted any more.
  double radius() const { return radius_; }
  // `nearest` is sorted.
  void take(Buffer<Match> nearest);

  // Nearest first.
  std::span<const Match> sorted();

 private:
  void add(const Match& match);

  Call& call_;
  size_t k_;
  double radius_ = kInfinity;
  Buffer<Match> matches_;
  bool is_sorted_ = true;
};

}  // namespace pgp::match
