#include "core/mining/pattern_list.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "core/sort.h"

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
  call.parallel_ranges(elements.size(), kCopyGrain, [&](size_t begin, size_t end, unsigned) {
    uint64_t bits = 0;
    for (size_t i = begin; i < end; ++i) bits |= value(elements[i]);
    all |= bits;
  });
  return std::bit_width(all.load());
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

struct PatternList::Sorter::Scratch {
  struct Keyed {
    uint64_t key;  // as many leading codes as fit
    size_t index;
  };
  Buffer<Keyed> keyed;
  Buffer<Entry> entries;
  Buffer<std::span<Entry>> large_groups;
};

bool PatternList::Sorter::codes_before(const Entry& a, const Entry& b) const {
  return std::ranges::lexicographical_compare(list_.pattern_of(a).codes, list_.pattern_of(b).codes);
}

void PatternList::Sorter::sort_group(std::span<Entry> group, Scratch& scratch) const {
  if (group.size() < 2) return;
  if (group.size() > kLargeGroup) return scratch.large_groups.push_back(group);
  const size_t packed = std::min<size_t>(group[0].size, 64 / code_bits_);
  scratch.keyed.clear();
  Scratch::Keyed* keyed = scratch.keyed.extend(group.size());
  for (size_t i = 0; i < group.size(); ++i) {
    if (i + 8 < group.size()) __builtin_prefetch(list_.pattern_of(group[i + 8]).codes.data());
    uint64_t key = 0;
    for (const Code code : list_.pattern_of(group[i]).codes.first(packed)) {
      key = key << code_bits_ | code;
    }
    keyed[i] = {key, i};
  }
  const auto before = [&](const Scratch::Keyed& a, const Scratch::Keyed& b) {
    return a.key != b.key ? a.key < b.key : codes_before(group[a.index], group[b.index]);
  };
  if (std::is_sorted(keyed, keyed + group.size(), before)) return;
  std::sort(keyed, keyed + group.size(), before);
  scratch.entries.clear();
  scratch.entries.append(group);
  for (size_t i = 0; i < group.size(); ++i) group[i] = scratch.entries[keyed[i].index];
}

void PatternList::Sorter::sort(bool by_count) {
  Buffer<Entry>& entries = list_.entries_;
  if (entries.size() < 2) return;
  const unsigned size_bits = bits_needed(call_, entries, [](Entry e) { return uint64_t{e.size}; });
  const unsigned count_bits =
      by_count ? bits_needed(call_, entries, [](Entry e) { return e.count; }) : 0;
  if (count_bits + size_bits >= 64) {
    return parallel_sort(call_, std::span(entries), [this](const Entry& a, const Entry& b) {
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
      sort_group({first, last}, scratch[thread]);
      first = last;
    }
  });
  for (const Scratch& own : scratch) {
    for (const std::span<Entry> group : own.large_groups) {
      parallel_sort(call_, group,
                    [this](const Entry& a, const Entry& b) { return codes_before(a, b); });
    }
  }
}

void PatternList::truncate(size_t count) {
  if (count >= size()) return;
  PatternList kept;
  for (size_t i = 0; i < count; ++i) {
    prefetch(i + 8);
    kept.add((*this)[i]);
  }
  *this = std::move(kept);
}

}  // namespace pgp
