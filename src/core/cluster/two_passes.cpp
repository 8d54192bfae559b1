#include "core/cluster/two_passes.h"

#include <algorithm>
#include <compare>

namespace pgp::cluster {
namespace {

// The order of a shard's proposals.
std::strong_ordering compare(std::span<const Code> a, std::span<const Code> b) {
  if (a.size() != b.size()) return a.size() <=> b.size();
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end());
}

// Walks all shards' proposals side by side.
class Merge {
 public:
  Merge(std::vector<Reader> replies, size_t items)
      : replies_(std::move(replies)),
        items_(items),
        heads_(replies_.size()),
        proposes_(replies_.size(), true) {}

  // The next pattern, with the sum of its proposers' tallies. It has no codes after the last.
  Pattern next() {
    Pattern least;
    for (size_t shard = 0; shard < heads_.size(); ++shard) {
      Pattern& head = heads_[shard];
      if (proposes_[shard]) {
        head = replies_[shard].done() ? Pattern() : read_tallied_pattern(replies_[shard], items_);
      }
      proposes_[shard] = false;
      if (head.codes.empty()) continue;
      const auto order =
          least.codes.empty() ? std::strong_ordering::less : compare(head.codes, least.codes);
      if (std::is_gt(order)) continue;
      if (std::is_lt(order)) {
        least = {head.codes};
        std::fill_n(proposes_.begin(), shard, false);
      }
      proposes_[shard] = true;
      least.count += head.count;
      least.sequences += head.sequences;
    }
    return least;
  }

  // Whether the shard proposes the pattern that next() gave last.
  bool proposes(size_t shard) const { return proposes_[shard]; }

 private:
  std::vector<Reader> replies_;
  size_t items_;
  std::vector<Pattern> heads_;
  Buffer<bool> proposes_;
};

}  // namespace

std::optional<PatternList> mine_in_two_passes(Shards& shards, const Items& items,
                                              uint64_t least_count, const Selection& selection,
                                              uint64_t most_proposals) {
  Call& call = shards.call();
  call.begin_phase("mining on the shards");
  std::vector<Writer> requests = shards.requests_above_slacks(
      Request::kPropose, {least_count, {selection.min_size, selection.max_size, {}}, true, true});
  for (Writer& request : requests) request.items(items);
  std::vector<Reader> replies = shards.ask(requests, most_proposals);
  if (!std::ranges::all_of(replies, &Reader::flag)) return std::nullopt;

  call.begin_phase("merging the shards' patterns");
  const std::vector<uint64_t> slacks = shards.slacks(least_count);
  PatternList frequent;
  PatternList doubtful;
  Buffer<bool> is_unheard;  // for each doubtful pattern and each shard
  Merge merge(std::move(replies), items.size());
  for (Pattern pattern = merge.next(); !pattern.codes.empty(); pattern = merge.next()) {
    uint64_t unheard = 0;
    for (size_t shard = 0; shard < slacks.size(); ++shard) {
      if (!merge.proposes(shard)) unheard += slacks[shard];
    }
    if (pattern.count + unheard < least_count) continue;
    (unheard == 0 ? frequent : doubtful).add(pattern);
    for (size_t shard = 0; unheard > 0 && shard < slacks.size(); ++shard) {
      is_unheard.push_back(!merge.proposes(shard) && slacks[shard] > 0);
    }
  }

  call.begin_phase("counting on the shards");
  shards.count(items, doubtful, [&](size_t shard, size_t pattern) {
    return is_unheard[pattern * slacks.size() + shard];
  });
  for (size_t i = 0; i < doubtful.size(); ++i) {
    call.check();
    if (doubtful[i].count >= least_count) frequent.add(doubtful[i]);
  }
  return frequent;
}

}  // namespace pgp::cluster
