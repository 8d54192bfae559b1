#include "core/shards/two_passes.h"

#include <algorithm>
#include <compare>

namespace pgp::shards {
namespace {

// The order of a shard's candidates.
std::strong_ordering compare(std::span<const Code> a, std::span<const Code> b) {
  if (a.size() != b.size()) return a.size() <=> b.size();
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end());
}

// Walks all shards' candidates side by side.
class CandidateMerge {
 public:
  CandidateMerge(std::vector<Reader> replies, size_t items)
      : replies_(std::move(replies)),
        items_(items),
        heads_(replies_.size()),
        has_candidate_(replies_.size(), true) {}

  // The next pattern, with its tallies summed over the shards that sent it. A pattern without codes
  // marks the end.
  Pattern next() {
    Pattern least;
    for (size_t shard = 0; shard < heads_.size(); ++shard) {
      Pattern& head = heads_[shard];
      if (has_candidate_[shard]) {
        head = replies_[shard].done() ? Pattern() : read_tallied_pattern(replies_[shard], items_);
      }
      has_candidate_[shard] = false;
      if (head.codes.empty()) continue;
      const auto order =
          least.codes.empty() ? std::strong_ordering::less : compare(head.codes, least.codes);
      if (std::is_gt(order)) continue;
      if (std::is_lt(order)) {
        least = {head.codes};
        std::fill_n(has_candidate_.begin(), shard, false);
      }
      has_candidate_[shard] = true;
      least.count += head.count;
      least.sequences += head.sequences;
    }
    return least;
  }

  // Whether the shard sent the pattern that next() gave last.
  bool has_candidate(size_t shard) const { return has_candidate_[shard]; }

 private:
  std::vector<Reader> replies_;
  size_t items_;
  std::vector<Pattern> heads_;
  Buffer<bool> has_candidate_;
};

}  // namespace

std::optional<PatternList> mine_in_two_passes(Shards& shards, const Items& items,
                                              uint64_t least_count, const Selection& selection,
                                              uint64_t max_candidates) {
  Call& call = shards.call();
  call.begin_phase("mining on the shards");
  std::vector<Writer> requests = shards.requests_above_slacks(
      Request::kCandidates,
      {least_count, {selection.min_size, selection.max_size, {}}, true, true});
  for (Writer& request : requests) request.items(items);
  std::vector<Reader> replies = shards.ask(requests, max_candidates);
  if (!std::ranges::all_of(replies, &Reader::flag)) return std::nullopt;

  call.begin_phase("merging the shards' patterns");
  const std::vector<uint64_t> slacks = shards.slacks(least_count);
  PatternList frequent;
  PatternList doubtful;
  Buffer<bool> lacks_tally;  // for each doubtful pattern and each shard
  CandidateMerge merge(std::move(replies), items.size());
  for (Pattern pattern = merge.next(); !pattern.codes.empty(); pattern = merge.next()) {
    uint64_t missing_at_most = 0;
    for (size_t shard = 0; shard < slacks.size(); ++shard) {
      if (!merge.has_candidate(shard)) missing_at_most += slacks[shard];
    }
    if (pattern.count + missing_at_most < least_count) continue;
    (missing_at_most == 0 ? frequent : doubtful).add(pattern);
    for (size_t shard = 0; missing_at_most > 0 && shard < slacks.size(); ++shard) {
      lacks_tally.push_back(!merge.has_candidate(shard) && slacks[shard] > 0);
    }
  }

  call.begin_phase("counting on the shards");
  shards.count(items, doubtful, [&](size_t shard, size_t pattern) {
    return lacks_tally[pattern * slacks.size() + shard];
  });
  for (size_t i = 0; i < doubtful.size(); ++i) {
    call.check();
    if (doubtful[i].count >= least_count) frequent.add(doubtful[i]);
  }
  return frequent;
}

}  // namespace pgp::shards
