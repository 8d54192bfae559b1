#include "core/itemsets/search_tree.h"

#include <algorithm>
#include <numeric>

namespace pgp::itemsets {
namespace {

// Results are reported to the other threads in groups of this size.
constexpr size_t kAtOnce = 256;

// Sorts a copy of `items`, and ends it with kNoCode.
void sort_into(Call& call, Buffer<Code>& sorted, std::span<const Code> items) {
  Code* out = sorted.reuse_for(items.size() + 1);
  out[items.size()] = kNoCode;
  if (items.size() > 24) {
    std::ranges::copy(items, out);
    return sort_any(call, std::span(out, items.size()));
  }
  // The items are distinct, and counting the smaller ones takes no branch.
  for (const Code item : items) {
    uint32_t smaller = 0;
    for (const Code other : items) smaller += other < item ? 1 : 0;
    out[smaller] = item;
  }
}

// The number of subsets of `items` items that have from `least` to `most` of them, or some huge
// number.
uint64_t count_subsets(size_t items, size_t least, size_t most) {
  constexpr uint64_t kHuge = uint64_t{1} << 56;
  most = std::min(most, items);
  if (least == 0 && most == items) return items < 56 ? uint64_t{1} << items : kHuge;
  uint64_t total = 0;
  for (size_t size = least; size <= most; ++size) {
    unsigned __int128 ways = 1;
    for (size_t i = 0; i < std::min(size, items - size) && ways < kHuge; ++i) {
      ways = ways * (items - i) / (i + 1);
    }
    if (ways + total >= kHuge) return kHuge;
    total += static_cast<uint64_t>(ways);
  }
  return total;
}

size_t shortfall(size_t wanted, size_t present) { return wanted - std::min(wanted, present); }

}  // namespace

bool Visitor::wants(NodeSize size, uint32_t count, size_t ahead) const {
  const size_t smallest = size.chosen + (goal_.kind == Kind::kAll ? 0 : size.implied);
  const size_t largest = size.chosen + size.implied + ahead + spare_twins_;
  if (smallest > goal_.max_size || largest < goal_.min_size || count < top_k_.threshold()) {
    return false;
  }
  if (!is_cut_) return true;
  const Pattern last = results_[*goal_.top_k - 1];
  return count > last.count ||
         (count == last.count && std::max(smallest, goal_.min_size) <= last.codes.size());
}

Branching Visitor::visit(uint32_t count, std::span<Extension> extensions, size_t behind,
                         const Code* items) {
  call_.check();
  // What is maximal depends on the caller's threshold alone, however high that of top_k has risen.
  const uint64_t least = goal_.kind == Kind::kMaximal ? goal_.frequent : top_k_.threshold();
  Extension* kept = extensions.data();
  for (const Extension extension : extensions.first(behind)) {
    // The branch that took this item has all of these baskets, and so all of these sets.
    if (extension.count == count) return {};
    *kept = extension;
    kept += extension.count >= least ? 1 : 0;
  }
  Extension* const first_ahead = kept;
  for (const Extension extension : extensions.subspan(behind)) {
    if (extension.count == count) {
      implied_.push_back(items[extension.row]);
    } else {
      *kept = extension;
      kept += extension.count >= least ? 1 : 0;
    }
  }
  const std::span ahead(first_ahead, kept);
  if (!wants(size(), count, ahead.size())) return {};

  if (goal_.kind == Kind::kAll) {
    record_subsets(count);
  } else if (goal_.kind == Kind::kClosed || kept == extensions.data()) {
    record_closure(count);
  }

  if (ahead.empty() || !wants({chosen_.size() + 1, implied_.size()}, count - 1, ahead.size() - 1)) {
    return {};
  }
  if (!needs_counts({chosen_.size() + 1, implied_.size()}, kept - extensions.data() - 1)) {
    record_leaves(ahead, items);
    return {};
  }
  // Rare items first keeps the branches with many extensions short of baskets.
  sort_any(call_, ahead, [](Extension a, Extension b) {
    return (uint64_t{a.count} << 32 | a.row) < (uint64_t{b.count} << 32 | b.row);
  });
  return {static_cast<uint32_t>(first_ahead - extensions.data()),
          static_cast<uint32_t>(ahead.size())};
}

void Visitor::visit_leaf(uint32_t count) {
  call_.check();
  if (!wants(size(), count, 0)) return;
  if (goal_.kind == Kind::kAll) {
    record_subsets(count);
  } else {
    record_closure(count);
  }
}

void Visitor::record_leaves(std::span<const Extension> ahead, const Code* items) {
  for (const Extension extension : ahead) {
    choose(items[extension.row]);
    visit_leaf(extension.count);
    chosen_.pop_back();
  }
}

void Visitor::record_closure(uint32_t count) {
  itemset_.assign(chosen_);
  itemset_.append(implied_);
  for (size_t i = spare_twins_ > 0 ? itemset_.size() : 0; i-- > 0;) {
    itemset_.append(goal_.twins->spares_of(itemset_[i]));
  }
  const size_t size = itemset_.size();
  if (size < goal_.min_size || size > goal_.max_size) return;
  expect(1);
  sort_into(call_, sorted_chosen_, itemset_);
  record({{sorted_chosen_.data(), size}, count});
}

// The chosen items have the same count with any subset of the implied ones.
void Visitor::record_subsets(uint32_t count) {
  const size_t size = chosen_.size() + implied_.size();
  if (size < goal_.min_size) return;
  if (size > largest_ && !goal_.top_k) {
    // All subsets of a frequent set are frequent, which shows an explosion long before its end.
    largest_ = size;
    if (count_subsets(size - goal_.required, shortfall(goal_.min_size, goal_.required),
                      goal_.max_size - goal_.required) > goal_.limits.sets) {
      throw TooManyResults();
    }
  }
  const size_t least = shortfall(goal_.min_size, chosen_.size());
  const size_t most = std::min(implied_.size(), goal_.max_size - chosen_.size());
  if (goal_.limits.counts_exact_rules) {
    new_rules_ += count_subsets(implied_.size(), chosen_.empty() ? 2 : 1, most);
  }
  expect(count_subsets(implied_.size(), least, most));
  sort_into(call_, sorted_chosen_, chosen_);
  if (least == 0 && !record({{sorted_chosen_.data(), chosen_.size()}, count})) return;
  if (most == 0) return;
  sort_into(call_, sorted_implied_, implied_);
  for (size_t implied = std::max<size_t>(least, 1); implied <= most; ++implied) {
    if (!wants({chosen_.size() + implied, 0}, count, 0)) return;
    record_subsets_of_size(count, implied);
  }
}

// Goes through the subsets in the order of the result, so the first that top_k refuses is the last
// to try.
void Visitor::record_subsets_of_size(uint32_t count, size_t implied) {
  const size_t size = chosen_.size() + implied;
  Code* const itemset = itemset_.reuse_for(size);
  uint32_t* const picks = picks_.reuse_for(implied + 1);
  std::iota(picks, picks + implied, 0);
  picks[implied] = implied_.size();
  for (size_t made = 1;; ++made) {
    const Code* chosen = sorted_chosen_.data();
    const uint32_t* pick = picks;
    for (size_t i = 0; i < size; ++i) {
      const Code picked = sorted_implied_[*pick];
      const size_t takes_chosen = *chosen < picked ? 1 : 0;
      itemset[i] = std::min(*chosen, picked);
      chosen += takes_chosen;
      pick += 1 - takes_chosen;
    }
    if (!record({{itemset, size}, count})) return;
    if (made % 64 == 0) call_.check();

    size_t movable = implied;
    while (movable > 0 && picks[movable - 1] + 1 == picks[movable]) --movable;
    if (movable == 0) return;
    std::iota(picks + movable - 1, picks + implied, picks[movable - 1] + 1);
  }
}

void Visitor::expect(uint64_t sets) {
  if (goal_.top_k) return;
  new_sets_ += sets;
  if (new_sets_ < kAtOnce) return;
  check_result_limit(call_, totals_.exact_rules += std::exchange(new_rules_, 0), kFewerRules);
  if ((totals_.sets += std::exchange(new_sets_, 0)) > goal_.limits.sets) throw TooManyResults();
}

// Returns false if the pattern is not among the best k.
bool Visitor::record(const Pattern& pattern) {
  if (!goal_.top_k) {
    results_.add(pattern);
    return true;
  }
  const uint64_t k = *goal_.top_k;
  if (pattern.count < top_k_.threshold() || (is_cut_ && !ranks_before(pattern, results_[k - 1]))) {
    return false;
  }
  results_.add(pattern);
  unreported_.push_back(pattern.count);
  if (unreported_.size() >= std::min<uint64_t>(kAtOnce, ceil_div(k, 16))) {
    top_k_.report(unreported_);
    unreported_.clear();
  }
  if (results_.size() > next_cut_) keep_best();
  return true;
}

// The threshold settles counts. Patterns that tie with it are settled by cutting the list.
void Visitor::keep_best() {
  const uint64_t k = *goal_.top_k;
  PatternList kept;
  for (size_t i = 0; i < results_.size(); ++i) {
    if (i % 4096 == 0) call_.check();
    if (results_[i].count >= top_k_.threshold()) kept.add(results_[i]);
  }
  results_ = std::move(kept);
  is_cut_ = results_.size() >= k;
  if (is_cut_) {
    results_.sort(call_);
    results_.keep_first(k);
  }
  next_cut_ = 2 * results_.size() + kAtOnce;
}

Visitors::Visitors(Call& call, const Goal& goal)
    : call_(call), top_k_(goal.top_k.value_or(UINT64_MAX), goal.frequent) {
  for (unsigned thread = 0; thread < call.threads(); ++thread) {
    visitors_.push_back(std::make_unique<Visitor>(call, goal, top_k_, totals_));
  }
}

PatternList Visitors::take_results() {
  std::vector<PatternList> lists;
  uint64_t total = 0;
  for (const auto& visitor : visitors_) total += lists.emplace_back(visitor->take_results()).size();
  if (!goal().top_k && total > goal().limits.sets) throw TooManyResults();
  return PatternList::join(call_, lists);
}

}  // namespace pgp::itemsets
