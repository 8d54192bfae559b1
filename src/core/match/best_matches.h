// The best k rows with integer ids, merged from slices or from other searches of other rows.
#pragma once

#include "core/match/match_stream.h"

namespace pgp::match {

struct Match {
  double distance;
  int64_t id;

  friend bool operator==(const Match&, const Match&) = default;
  friend bool operator<(const Match& left, const Match& right) {
    return std::pair(left.distance, left.id) < std::pair(right.distance, right.id);
  }
};

class BestMatches : public MatchSink {
 public:
  BestMatches(Call& call, size_t k) : call_(call), k_(k) {}

  double radius() const override { return radius_; }
  bool orders_ids() const override { return false; }
  void take(const FeatureTable& table, size_t first_row,
            std::span<const Neighbour> nearest) override;
  void add(const Match& match);

  // Nearest first.
  std::span<const Match> sorted();

 private:
  Call& call_;
  size_t k_;
  double radius_ = kInfinity;
  Buffer<Match> matches_;
  bool is_sorted_ = true;
};

}  // namespace pgp::match
