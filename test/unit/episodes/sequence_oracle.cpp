#include "sequence_oracle.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace pgp::episodes::oracle {
namespace {

struct Step {
  int64_t time;
  std::vector<Code> items;  // sorted
};
using Steps = std::vector<Step>;

// Whether the pattern's steps from `next` on fit the positions from `from` on.
bool fits(const Steps& sequence, const Steps& pattern, const Limits& limits, size_t next = 0,
          size_t from = 0, int64_t first_time = 0) {
  if (next == pattern.size()) return true;
  for (size_t position = from; position < sequence.size(); ++position) {
    const int64_t time = sequence[position].time;
    if (next > 0) {
      const auto gap = static_cast<uint64_t>(time - sequence[from - 1].time);
      const auto span = static_cast<uint64_t>(time - first_time);
      if (gap < limits.min_gap || gap > limits.max_gap || span > limits.max_span) continue;
    }
    if (std::ranges::includes(sequence[position].items, pattern[next].items) &&
        fits(sequence, pattern, limits, next + 1, position + 1, next == 0 ? time : first_time)) {
      return true;
    }
  }
  return false;
}

std::vector<Steps> sequences_of(const std::vector<Record>& records) {
  std::map<std::tuple<Code, int64_t, int64_t>, std::set<Code>> moments;
  for (const Record& row : records)
    moments[{row.sequence, row.time, row.tiebreak}].insert(row.event);
  std::vector<Steps> sequences;
  for (const auto& [key, items] : moments) {
    sequences.resize(std::get<0>(key) + 1);
    sequences.back().push_back({std::get<1>(key), {items.begin(), items.end()}});
  }
  return sequences;
}

struct Found {
  Steps steps;
  SequentialPattern flat;
};

// Adds the pattern, if it is frequent, and all that begin with it.
void grow(const Steps& pattern, const std::vector<const Steps*>& among, size_t types,
          const Limits& limits, uint64_t least, std::vector<Found>& all) {
  std::vector<const Steps*> holders;
  for (const Steps* sequence : among) {
    if (fits(*sequence, pattern, limits)) holders.push_back(sequence);
  }
  if (holders.size() < least) return;
  if (!pattern.empty()) {
    all.push_back({pattern, {{}, holders.size()}});
    for (uint32_t step = 0; step < pattern.size(); ++step) {
      for (const Code item : pattern[step].items)
        all.back().flat.items.emplace_back(step + 1, item);
    }
  }
  for (Code item = 0; item < types; ++item) {
    Steps longer = pattern;
    longer.push_back({0, {item}});
    grow(longer, holders, types, limits, least, all);
    if (pattern.empty() || item <= pattern.back().items.back()) continue;
    longer.pop_back();
    longer.back().items.push_back(item);
    grow(longer, holders, types, limits, least, all);
  }
}

bool is_selected(const Found& own, const std::vector<Found>& all, const SequenceRequest& request) {
  const auto& items = own.flat.items;
  if (items.size() < request.selection.min_size || items.size() > request.selection.max_size)
    return false;
  for (const Code item : request.containing) {
    if (std::ranges::none_of(items, [&](const auto& pair) { return pair.second == item; }))
      return false;
  }
  return request.kind == Kind::kAll || std::ranges::none_of(all, [&](const Found& other) {
           return other.flat.items.size() > items.size() &&
                  (request.kind == Kind::kMaximal || other.flat.count == own.flat.count) &&
                  fits(other.steps, own.steps, {});
         });
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const SequentialPattern& pattern) {
  for (const auto& [step, item] : pattern.items) out << step << ':' << item << ' ';
  return out << 'x' << pattern.count;
}

std::vector<SequentialPattern> sequential_patterns(const std::vector<Record>& records, size_t types,
                                                   const SequenceRequest& request) {
  const std::vector<Steps> sequences = sequences_of(records);
  std::vector<const Steps*> among;
  among.reserve(sequences.size());
  for (const Steps& sequence : sequences) among.push_back(&sequence);
  std::vector<Found> all;
  grow({}, among, types, request.limits, request.thresholds.min_count.value_or(1), all);

  std::vector<SequentialPattern> selected;
  for (const Found& own : all) {
    if (is_selected(own, all, request)) selected.push_back(own.flat);
  }
  std::ranges::sort(selected, [](const SequentialPattern& a, const SequentialPattern& b) {
    if (a.count != b.count) return a.count > b.count;
    return a.items.size() != b.items.size() ? a.items.size() < b.items.size() : a.items < b.items;
  });
  selected.resize(
      std::min<uint64_t>(selected.size(), request.selection.top_k.value_or(UINT64_MAX)));
  return selected;
}

}  // namespace pgp::episodes::oracle
