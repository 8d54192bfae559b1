#include "core/match/best_matches.h"

#include "core/exec/sort.h"

namespace pgp::match {

void BestMatches::take(Buffer<Match> nearest) {
  if (matches_.empty()) {
    matches_ = std::move(nearest);
    sorted();
    return;
  }
  for (const Match& match : nearest) add(match);
}

void BestMatches::add(const Match& match) {
  call_.check();
  if (match.distance > radius_) return;
  is_sorted_ = is_sorted_ && (matches_.empty() || !(match < matches_.back()));
  matches_.push_back(match);
  // Sorting only once k more have come keeps the cost for each row small.
  if (matches_.size() == k_ || matches_.size() / 2 >= k_) sorted();
}

std::span<const Match> BestMatches::sorted() {
  if (!std::exchange(is_sorted_, true)) parallel_sort(call_, std::span<Match>(matches_));
  if (matches_.size() >= k_) {
    matches_.resize(k_);
    radius_ = matches_.back().distance;
  }
  return matches_;
}

}  // namespace pgp::match
