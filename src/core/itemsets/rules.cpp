
#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>

#include "core/itemsets/itemsets.h"

namespace pgp::itemsets {
namespace {

// Positions are 32 bits wide. So many sets cannot include all subsets of one with over 32 items.
constexpr uint64_t kMaxSets = UINT32_MAX - 1;

// A set's hash is the sum of its items' hashes, so moving an item between two sets is cheap.
uint64_t hash_of(Code item) {
  uint64_t hash = (item + uint64_t{1}) * 0x9e3779b97f4a7c15;
  hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93;
  return hash ^ (hash >> 32);
}

uint64_t hash_of(std::span<const Code> items) {
  uint64_t hash = 0;
  for (const Code item : items) hash += hash_of(item);
  return hash;
}

// Finds the subsets of a frequent set, which are all there.
class SetIndex {
 public:
  SetIndex(Call& call, const PatternList& sets)
      : sets_(sets), slots_(std::bit_ceil(2 * sets.size() + 2)), mask_(slots_.size() - 1) {
    call.parallel_ranges(slots_.size(), 1 << 20, [&](size_t begin, size_t end, unsigned) {
      std::fill(slots_.data() + begin, slots_.data() + end, kNoCode);
    });
    call.parallel_ranges(sets.size(), 16384, [&](size_t begin, size_t end, unsigned) {
      for (size_t set = begin; set < end; ++set) {
        for (size_t slot = hash_of(sets[set].codes);; ++slot) {
          uint32_t empty = kNoCode;
          if (std::atomic_ref(slots_[slot & mask_]).compare_exchange_strong(empty, set)) break;
        }
      }
    });
  }

  // The position of the set of those `items` whose bit is set in `part`.
  uint32_t find(std::span<const Code> items, uint64_t part, uint64_t hash) const {
    for (size_t slot = hash;; ++slot) {
      const uint32_t set = slots_[slot & mask_];
      uint64_t left = part;
      const auto matches = [&](Code item) {
        return left != 0 && items[std::countr_zero(std::exchange(left, left & (left - 1)))] == item;
      };
      if (std::ranges::all_of(sets_[set].codes, matches) && left == 0) return set;
    }
  }

 private:
  const PatternList& sets_;
  Buffer<uint32_t> slots_;
  size_t mask_;
};

class RuleFinder {
 public:
  RuleFinder(Call& call, const Baskets& baskets, const RuleQuery& query, const PatternList& sets)
      : call_(call),
        query_(query),
        sets_(sets),
        baskets_(baskets.size()),
        index_(call, sets),
        may_follow_(baskets.item_count(), !query.consequent_in) {
    for (const Code item : query.consequent_in.value_or(std::span<const Code>())) {
      may_follow_[item] = true;
    }
  }

  // Finds all rules, in no order. Without `keep` they are only counted against max_results.
  Buffer<Rule> find(bool keep) {
    Vector<Buffer<Rule>> found(call_.threads());
    call_.parallel_ranges(sets_.size(), 256, [&](size_t begin, size_t end, unsigned thread) {
      Buffer<Rule> rules = std::move(found[thread]);
      for (size_t index = begin; index < end; ++index) {
        Splitting splitting{sets_[index], hash_of(sets_[index].codes), rules, keep};
        split(splitting, 0, 0);
        tally(splitting);
      }
      found[thread] = std::move(rules);
      call_.set_progress(static_cast<double>(end) / sets_.size());
    });
    return join_buffers(call_, found);
  }

 private:
  struct Splitting {
    Pattern set;
    uint64_t hash;
    Buffer<Rule>& rules;
    bool keep;
    uint64_t untallied = 0;
  };

  void tally(Splitting& splitting) {
    if (splitting.untallied == 0) return;
    check_result_limit(call_, total_ += std::exchange(splitting.untallied, 0), kFewerRules);
  }

  // Tries each way to add a later item to `consequent`. Confidence only falls as the consequent
  // grows.
  void split(Splitting& splitting, uint64_t consequent, uint64_t consequent_hash) {
    call_.check();
    const std::span<const Code> items = splitting.set.codes;
    const size_t size = std::popcount(consequent) + 1;
    if (size >= items.size() || size > query_.max_consequent_size) return;
    const uint64_t all = (uint64_t{1} << items.size()) - 1;
    for (size_t next = std::bit_width(consequent); next < items.size(); ++next) {
      if (!may_follow_[items[next]]) continue;
      const uint64_t part = consequent | uint64_t{1} << next;
      const uint64_t hash = consequent_hash + hash_of(items[next]);
      const uint32_t before = index_.find(items, all & ~part, splitting.hash - hash);
      const double confidence = static_cast<double>(splitting.set.count) / sets_[before].count;
      if (confidence < query_.min_confidence) continue;
      const uint32_t after = index_.find(items, part, hash);
      const auto count = static_cast<uint32_t>(splitting.set.count);
      if (lift_of(count, sets_[before].count, sets_[after].count, baskets_) >= query_.min_lift) {
        if (splitting.keep) splitting.rules.push_back({confidence, count, before, after});
        if (++splitting.untallied == 4096) tally(splitting);
      }
      split(splitting, part, hash);
    }
  }

  Call& call_;
  const RuleQuery& query_;
  const PatternList& sets_;
  uint64_t baskets_;
  SetIndex index_;
  Buffer<bool> may_follow_;
  std::atomic<uint64_t> total_ = 0;
};

// max_results bounds the rules, and a few rules may come from many sets. So where the sets explode,
// they are mined one size after another, until they end or their rules are too many.
PatternList mine_sets(const Context& context, const Baskets& baskets, const RuleQuery& query) {
  const auto mine_up_to = [&](uint32_t size, uint64_t limit) {
    const Query sets{.thresholds = query.thresholds, .selection = {1, size, std::nullopt}};
    return try_mine(context, baskets, sets, {limit, query.min_lift <= 1 && !query.consequent_in});
  };
  const uint64_t usual = std::clamp<uint64_t>(context.call.settings().max_results, kMiB, kMaxSets);
  if (auto sets = mine_up_to(query.max_size, usual)) return std::move(*sets);
  for (size_t size = 2, before = 0;; ++size) {
    // No set takes fewer bytes, with its position in the index.
    const uint64_t affordable =
        std::min<uint64_t>(context.call.available_for(workspace::kSetsOfRules) / 40, kMaxSets);
    std::optional<PatternList> sets = mine_up_to(size, affordable);
    if (!sets) {
      throw Error(ErrorCode::kLimitExceeded,
                  concat("the rules would come from more than ", affordable, " frequent itemsets"),
                  "Raise the threshold, use max_size, or raise pg_patterns.memory_limit.");
    }
    if (size == query.max_size || sets->size() == std::exchange(before, sets->size())) {
      return std::move(*sets);
    }
    RuleFinder(context.call, baskets, query, *sets).find(false);
  }
}

}  // namespace

double lift_of(uint32_t count, uint32_t antecedent, uint32_t consequent, uint32_t baskets) {
  const uint64_t observed = uint64_t{count} * baskets;
  const uint64_t expected = uint64_t{antecedent} * consequent;
  if (std::max(observed, expected) <= uint64_t{1} << 53 || observed == 0 || expected == 0) {
    return static_cast<double>(observed) / static_cast<double>(expected);
  }
  // A double cannot hold these products. Their integer quotient has at least 64 bits, and its last
  // bit is set for a remainder, so that the conversion rounds it as it would the exact ratio.
  const int shift = 64 + std::countl_zero(observed);
  const __uint128_t scaled = __uint128_t{observed} << shift;
  const __uint128_t quotient = scaled / expected | (scaled % expected != 0 ? 1 : 0);
  return std::ldexp(static_cast<double>(quotient), -shift);
}

Rules mine_rules(const Context& context, const Baskets& baskets, const RuleQuery& query) {
  Call& call = context.call;
  Rules result{mine_sets(context, baskets, query), {}};
  call.begin_phase("finding rules");
  result.sets.sort_ignoring_counts(call);
  result.rules = RuleFinder(call, baskets, query, result.sets).find(true);
  call.begin_phase("sorting");
  parallel_sort(call, std::span(result.rules), [](const Rule& a, const Rule& b) {
    if (a.confidence != b.confidence) return a.confidence > b.confidence;
    if (a.count != b.count) return a.count > b.count;
    return std::pair(a.antecedent, a.consequent) < std::pair(b.antecedent, b.consequent);
  });
  return result;
}

}  // namespace pgp::itemsets
