#include "core/mining/pattern_list.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "core/exec/fresh_memory.h"
#include "core/exec/sort.h"

namespace pgp {
namespace {

constexpr size_t kCopyGrain = size_t{1} << 18;
constexpr size_t kSortGrain = size_t{1} << 13;
// A larger group is sorted by all threads together.
constexpr size_t kLargeGroup = size_t{1} << 16;

// The bits needed for the largest of value(element).
template <class T, class Value>
unsigned bits_needed(Call& call, const Buffer<T>& elements, const Value& value) {
  std::atomic<uint64_t> all = 0;
  call.parallel_ranges(elements.size(), kLargeGroup, [&](size_t begin, size_t end, unsigned) {
    uint64_t bits = 0;
    for (size_t i = begin; i < end; ++i) bits |= value(elements[i]);
    all |= bits;
  });
  return std::bit_width(all.load());
}

struct Keyed {
  uint64_t key;
  size_t index;
};

// Sorts by merging the runs that are in order already, which a search leaves many of. The merge has
// no branch to mispredict. Returns where the result lies: in `values` or in `spare`.
Keyed* merge_runs(std::span<Keyed> values, Keyed* spare, Buffer<size_t>& ends) {
  size_t* const end_of = ends.reuse_for(values.size());
  size_t runs = 0;
  for (size_t i = 1; i < values.size(); ++i) {
    end_of[runs] = i;
    runs += values[i].key < values[i - 1].key ? 1 : 0;
  }
  end_of[runs++] = values.size();

  Keyed* from = values.data();
  for (; runs > 1; runs = ceil_div(runs, 2), std::swap(from, spare)) {
    Keyed* out = spare;
    for (size_t run = 0; run < runs; run += 2) {
      const Keyed* left = from + (out - spare);
      const Keyed* const left_end = from + end_of[run];
      const Keyed* right = left_end;
      end_of[run / 2] = end_of[std::min(run + 1, runs - 1)];
      const Keyed* const right_end = from + end_of[run / 2];
      while (left != left_end && right != right_end) {
        const ptrdiff_t takes_right = right->key < left->key ? 1 : 0;
        *out++ = left[(right - left) & -takes_right];
        left += 1 - takes_right;
        right += takes_right;
      }
      while (left != left_end) *out++ = *left++;
      while (right != right_end) *out++ = *right++;
    }
  }
  return from;
}

}  // namespace

bool ranks_before(const Pattern& a, const Pattern& b) {
  if (a.count != b.count) return a.count > b.count;
  if (a.codes.size() != b.codes.size()) return a.codes.size() < b.codes.size();
  return std::lexicographical_compare(a.codes.begin(), a.codes.end(), b.codes.begin(),
                                      b.codes.end());
}

void PatternList::append(const PatternList& other) {
  for (size_t i = 0; i < other.size(); ++i) add(other[i]);
}

std::optional<size_t> PatternList::find(std::span<const Code> codes) const {
  const size_t index = bisect<size_t>(0, size(), [&](size_t i) {
    return !std::ranges::lexicographical_compare((*this)[i].codes, codes);
  });
  if (index == size() || !std::ranges::equal((*this)[index].codes, codes)) return std::nullopt;
  return index;
}

PatternList PatternList::join(Call& call, std::span<PatternList> lists) {
  if (lists.empty()) return {};
  PatternList all = std::move(lists[0]);
  std::vector<Entry*> entries(lists.size());
  std::vector<size_t> offsets(lists.size());
  size_t entry_count = all.size();
  size_t code_count = all.codes_.size();
  for (size_t i = 1; i < lists.size(); ++i) {
    entry_count += lists[i].size();
    offsets[i] = std::exchange(code_count, code_count + lists[i].codes_.size());
  }
  all.entries_.reserve(entry_count);
  all.codes_.resize(code_count);
  for (size_t i = 1; i < lists.size(); ++i) entries[i] = all.entries_.extend(lists[i].size());
  touch_on_threads(call, std::span(all.entries_));
  touch_on_threads(call, std::span(all.codes_));

  const size_t parts = ceil_div(code_count + entry_count, kCopyGrain * lists.size());
  call.parallel_for((lists.size() - 1) * parts, [&](size_t task, unsigned) {
    const size_t i = 1 + task / parts;
    const auto bound = [&](size_t size, size_t end) { return size * (task % parts + end) / parts; };
    const PatternList& list = lists[i];
    std::copy(list.codes_.data() + bound(list.codes_.size(), 0),
              list.codes_.data() + bound(list.codes_.size(), 1),
              all.codes_.data() + offsets[i] + bound(list.codes_.size(), 0));
    for (size_t at = bound(list.size(), 0), end = bound(list.size(), 1); at < end; ++at) {
      Entry entry = list.entries_[at];
      entry.offset += offsets[i];
      entries[i][at] = entry;
    }
  });
  for (PatternList& list : lists) list = {};
  return all;
}

struct alignas(64) PatternList::Sorter::Scratch {
  // Patterns that are equal in their first `skipped` codes.
  struct Tie {
    std::span<Entry> entries;
    size_t skipped;
  };

  Buffer<Keyed> keyed;
  Buffer<Keyed> spare;
  Buffer<size_t> run_ends;
  Buffer<Entry> entries;
  Buffer<Tie> ties;
  Buffer<std::span<Entry>> large_groups;
};

void PatternList::Sorter::sort_group(std::span<Entry> group, Scratch& scratch) const {
  sort_by_key(group, 0, scratch);
  while (!scratch.ties.empty()) {
    const Scratch::Tie tie = scratch.ties.back();
    scratch.ties.pop_back();
    sort_by_key(tie.entries, tie.skipped, scratch);
  }
}

// Sorts by as many of the next codes as fit in a key, and notes the patterns that still tie.
void PatternList::Sorter::sort_by_key(std::span<Entry> group, size_t skipped,
                                      Scratch& scratch) const {
  const size_t count = group.size();
  const size_t packed = std::min<size_t>(group[0].size - skipped, 64 / code_bits_);
  Keyed* keyed = scratch.keyed.reuse_for(count);
  Entry* entries = scratch.entries.reuse_for(count);
  const size_t grain = std::min(count, kLargeGroup);
  call_.parallel_ranges(count, grain, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) {
      if (i + kLookAhead < end)
        pgp::prefetch(list_.pattern_of(group[i + kLookAhead]).codes.data() + skipped);
      uint64_t key = 0;
      for (const Code code : list_.pattern_of(group[i]).codes.subspan(skipped, packed)) {
        key = key << code_bits_ | code;
      }
      keyed[i] = {key, i};
      entries[i] = group[i];
    }
  });
  if (count > kLargeGroup) {
    parallel_sort(call_, std::span(keyed, count), [](Keyed a, Keyed b) { return a.key < b.key; });
  } else {
    keyed = merge_runs({keyed, count}, scratch.spare.reuse_for(count), scratch.run_ends);
  }
  call_.parallel_ranges(count, grain, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) group[i] = entries[keyed[i].index];
  });

  if (skipped + packed == group[0].size) return;
  for (size_t first = 0, end = 1; end <= count; ++end) {
    if (end < count && keyed[end].key == keyed[first].key) continue;
    if (end - first > 1)
      scratch.ties.push_back({group.subspan(first, end - first), skipped + packed});
    first = end;
  }
}

void PatternList::Sorter::sort(bool by_count) {
  Buffer<Entry>& entries = list_.entries_;
  if (entries.size() < 2) return;
  const unsigned size_bits = bits_needed(call_, entries, [](Entry e) { return uint64_t{e.size}; });
  const unsigned count_bits =
      by_count ? bits_needed(call_, entries, [](Entry e) { return e.count; }) : 0;
  if (count_bits + size_bits >= 64) {
    return parallel_sort(call_, std::span(entries), [this](const Entry& a, const Entry& b) {
      check_if_long(call_, std::min<size_t>(a.size, b.size));
      return ranks_before(list_.pattern_of(a), list_.pattern_of(b));
    });
  }
  code_bits_ = bits_needed(call_, list_.codes_, [](Code code) { return code | 1U; });
  code_bits_ = std::max(code_bits_, 1U);

  const uint64_t count_mask = (uint64_t{1} << count_bits) - 1;
  const auto group_of = [=](const Entry& entry) {
    return (~entry.count & count_mask) << size_bits | entry.size;
  };
  radix_sort(call_, entries, count_bits + size_bits, group_of);

  Buffer<Entry*> bounds(1, entries.begin());
  while (bounds.back() != entries.end()) {
    Entry* last = bounds.back() + std::min<size_t>(kSortGrain, entries.end() - bounds.back()) - 1;
    bounds.push_back(std::ranges::upper_bound(last, entries.end(), group_of(*last), {}, group_of));
  }
  std::vector<Scratch> scratch(call_.threads());
  call_.parallel_for(bounds.size() - 1, [&](size_t task, unsigned thread) {
    for (Entry* first = bounds[task]; first != bounds[task + 1];) {
      Entry* last = std::find_if(first, bounds[task + 1], [&](const Entry& entry) {
        return group_of(entry) != group_of(*first);
      });
      if (static_cast<size_t>(last - first) > kLargeGroup) {
        scratch[thread].large_groups.push_back({first, last});
      } else if (last - first > 1) {
        sort_group({first, last}, scratch[thread]);
      }
      first = last;
    }
  });
  for (const Scratch& own : scratch) {
    for (const std::span<Entry> group : own.large_groups) sort_group(group, scratch[0]);
  }
}

}  // namespace pgp
