#include "core/episodes/maximal_filter.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "core/exec/loops.h"
#include "core/exec/sort.h"

namespace pgp::episodes {
namespace {

// The hash of a prefix and one more code. The empty pattern's hash is 0.
uint64_t next_hash(uint64_t hash, Code code) { return (hash + code + 1) * 0x9e3779b97f4a7c15; }

uint64_t hash_of(std::span<const Code> pattern) {
  return std::accumulate(pattern.begin(), pattern.end(), uint64_t{0}, next_hash);
}

}  // namespace

void MaximalFilter::add(const PatternList& patterns) {
  if (!longer_.empty() && patterns[0].codes.size() > longer_[0].codes.size()) end_level();
  call_.parallel_ranges(patterns.size(), 1024, [&](size_t first, size_t last, unsigned) {
    Buffer<Code> part;
    for (size_t i = first; i < last; ++i) strike_parts(patterns[i].codes, part);
  });
  longer_.append(patterns);
}

void MaximalFilter::finish() {
  end_level();
  end_level();
}

void MaximalFilter::strike_parts(std::span<const Code> pattern, Buffer<Code>& part) {
  for (size_t left_out = 0; left_out < pattern.size(); ++left_out) {
    call_.check();
    leave_out(pattern, left_out, part);
    const size_t index = bisect<size_t>(0, shorter_.size(), [&](size_t i) {
      return !std::ranges::lexicographical_compare(shorter_[i].codes, part);
    });
    if (index < shorter_.size() && std::ranges::equal(shorter_[index].codes, part)) {
      std::atomic_ref(stands_[index]).store(false, std::memory_order_relaxed);
    }
  }
}

void MaximalFilter::note_dead_ends() {
  const PatternList dead_ends = search_.take_dead_ends();
  if (dead_ends.empty()) return;
  Buffer<uint64_t>& hashes = near_dead_ends_;
  Buffer<Code> part;
  for (size_t i = 0; i < dead_ends.size(); ++i) {
    const std::span<const Code> pattern = dead_ends[i].codes;
    hashes.push_back(hash_of(pattern));
    for (size_t left_out = 0; left_out < pattern.size(); ++left_out) {
      call_.check();
      leave_out(pattern, left_out, part);
      hashes.push_back(hash_of(part));
    }
  }
  parallel_sort(call_, std::span(hashes));
  hashes.resize(std::unique(hashes.begin(), hashes.end()) - hashes.begin());
}

// A skipped pattern begins with a dead end. Without one of its items it begins with that dead end
// still, or with a part of it.
bool MaximalFilter::may_lack_larger(std::span<const Code> pattern) const {
  if (!search_.may_grow(pattern)) return true;
  uint64_t hash = 0;
  for (size_t size = 0; !std::ranges::binary_search(near_dead_ends_, hash); ++size) {
    if (size == pattern.size()) return false;
    hash = next_hash(hash, pattern[size]);
  }
  return true;
}

void MaximalFilter::end_level() {
  note_dead_ends();
  PatternList certain;
  PatternList doubtful;
  for (size_t i = 0; i < shorter_.size(); ++i) {
    call_.check();
    if (stands_[i]) (may_lack_larger(shorter_[i].codes) ? doubtful : certain).add(shorter_[i]);
  }
  found_(certain);
  found_(flagged(call_, doubtful, search_.closure().are_maximal(doubtful, search_.least_count())));
  shorter_ = std::exchange(longer_, {});
  stands_ = filled_buffer(call_, shorter_.size(), true);
}

}  // namespace pgp::episodes
