#include "core/itemsets/best_rules.h"

#include <algorithm>

#include "core/exec/result_limit.h"
#include "core/exec/sort.h"

namespace pgp::itemsets {
namespace {

// It holds the product of three counts.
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
  const auto [own, other] = std::ranges::mismatch(antecedent, kept_.antecedent(kept));
  return own != antecedent.end() ? *own < *other : rule.consequent < kept.consequent;
}

uint64_t BestRules::least_count(uint32_t consequent, uint32_t antecedent_size) const {
  if (!has_bar_) return 1;
  return bisect<uint32_t>(1, consequent + 1, [&](uint32_t count) {
    return reaches_bar({count, count, consequent, antecedent_size});
  });
}

void BestRules::add(const TopRules& found) {
  for (const TopRule& rule : found.rules) {
    if (kept_.rules.size() % 4096 == 0) call_.check();
    kept_.add(rule, found.antecedent(rule));
  }
  check_result_limit(call_, std::min<uint64_t>(kept_.rules.size(), k_), "Lower top_k");
  // A large k is cut less often, so that sorting costs a constant factor.
  if (kept_.rules.size() >= k_ + (has_bar_ ? k_ / 4 + 1 : 0)) cut();
}

void BestRules::cut() {
  parallel_sort(call_, std::span(kept_.rules), [&](const TopRule& a, const TopRule& b) {
    return precedes(a, kept_.antecedent(a), b);
  });
  TopRules best;
  for (size_t i = 0; i < std::min<uint64_t>(kept_.rules.size(), k_); ++i) {
    if (i % 4096 == 0) call_.check();
    best.add(kept_.rules[i], kept_.antecedent(kept_.rules[i]));
  }
  kept_ = std::move(best);
  has_bar_ = kept_.rules.size() == k_;
}

TopRules BestRules::take() {
  cut();
  has_bar_ = false;
  return std::move(kept_);
}

}  // namespace pgp::itemsets
