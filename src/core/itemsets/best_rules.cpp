#include "core/itemsets/best_rules.h"

#include <algorithm>

#include "core/exec/result_limit.h"
#include "core/exec/sort.h"

namespace pgp::itemsets {
namespace {

// This type holds the product of three counts.
using Wide = __int128;

Wide scaled_leverage(const RuleCounts& counts, uint32_t baskets) {
  return Wide{counts.both} * baskets - Wide{counts.antecedent} * counts.consequent;
}

}  // namespace

double leverage_of(const RuleCounts& counts, uint32_t baskets) {
  return static_cast<double>(scaled_leverage(counts, baskets)) / baskets / baskets;
}

int BestRules::compare(const RuleCounts& a, const RuleCounts& b) const {
  Wide lead = 0;
  switch (order_) {
    case RuleOrder::kLeverage:
      lead = scaled_leverage(a, baskets_) - scaled_leverage(b, baskets_);
      break;
    case RuleOrder::kLift:
      lead =
          Wide{a.both} * b.antecedent * b.consequent - Wide{b.both} * a.antecedent * a.consequent;
      break;
    case RuleOrder::kConfidence:
      lead = Wide{a.both} * b.antecedent - Wide{b.both} * a.antecedent;
      break;
  }
  if (lead == 0) lead = Wide{a.both} - b.both;
  if (lead == 0) lead = Wide{b.antecedent_size} - a.antecedent_size;
  return static_cast<int>(lead > 0) - static_cast<int>(lead < 0);
}

bool BestRules::precedes(const TopRule& rule, std::span<const Code> antecedent,
                         const TopRule& kept) const {
  if (const int lead = compare(rule.counts, kept.counts); lead != 0) return lead > 0;
  const auto [own, other] = std::ranges::mismatch(antecedent, antecedent_of(kept));
  return own != antecedent.end() ? *own < *other : rule.consequent < kept.consequent;
}

uint64_t BestRules::least_count(uint32_t consequent, uint32_t antecedent_size) const {
  if (best_.kth() == nullptr) return 1;
  return bisect<uint32_t>(1, consequent + 1, [&](uint32_t count) {
    return reaches_bar({count, count, consequent, antecedent_size});
  });
}

void BestRules::add(const TopRules& found) {
  for (TopRule rule : found.rules) {
    call_.check();
    const std::span<const Code> antecedent = found.antecedent(rule);
    rule.start = items_.size();
    items_.append(antecedent);
    best_.offer(rule);
  }
  check_result_limit(call_, best_.values().size(), "Lower top_k");
  if (best_.kth() != nullptr && items_.size() > 2 * used_items_) drop_unused_items();
}

void BestRules::drop_unused_items() {
  Buffer<Code> used;
  for_each_piece(call_, best_.values(), [&](std::span<TopRule> piece) {
    for (TopRule& rule : piece) {
      const std::span<const Code> antecedent = antecedent_of(rule);
      rule.start = used.size();
      used.append(antecedent);
    }
  });
  items_ = std::move(used);
  used_items_ = items_.size();
}

TopRules BestRules::take() {
  Buffer<TopRule> rules = best_.take_sorted(call_);
  return {std::move(rules), std::move(items_)};
}

}  // namespace pgp::itemsets
