// Baskets pass through in blocks, as one bit each. A block looks only at the rules whose rarest
// item it holds, best first, and tries each on all its baskets at once. So sparse baskets pay for
// few rules, and dense ones, for which most rules fire, share the cost of each.
#include <algorithm>
#include <array>
#include <bit>

#include "core/itemsets/items.h"
#include "core/itemsets/itemsets.h"

namespace pgp::itemsets {
namespace {

// One item of a rule's consequent.
struct Offer {
  uint32_t rule;
  Code value;
};

// The offers of the rules that can fire, in the order in which a basket takes them.
Buffer<Offer> rank_offers(Call& call, const ScoredRules& rules) {
  Buffer<Offer> offers;
  const auto is_absent = [&](Code value) { return rules.items[value] == kNoCode; };
  for (uint32_t rule = 0; rule < rules.scores.size(); ++rule) {
    call.check();
    if (std::ranges::any_of(rules.antecedents[rule], is_absent)) continue;
    for (const Code value : rules.consequents[rule]) offers.push_back({rule, value});
  }
  if (offers.size() > UINT32_MAX) {
    throw Error(ErrorCode::kLimitExceeded,
                concat("the consequents of rules_expr have ", offers.size(), " items"),
                concat("Select rules with at most ", UINT32_MAX, " in all."));
  }
  parallel_sort(call, std::span(offers), [&](Offer a, Offer b) {
    const std::span<const double> scores = rules.scores;
    if (scores[a.rule] != scores[b.rule]) return scores[a.rule] > scores[b.rule];
    if (a.value != b.value) return a.value < b.value;
    const std::span<const Code> own = rules.antecedents[a.rule];
    const std::span<const Code> other = rules.antecedents[b.rule];
    if (own.size() != other.size()) return own.size() < other.size();
    check_if_long(call, own.size());
    return std::ranges::lexicographical_compare(own, other);
  });
  return offers;
}

struct OfferIndex {
  OfferIndex(Call& call, const ItemRanking& ranking, const ScoredRules& rules)
      : offers(rank_offers(call, rules)),
        unconditional(filled_buffer<Word>(call, ceil_div(offers.size(), kWordBits), 0)),
        value_of(filled_buffer(call, ranking.counts.size(), kNoCode)) {
    const auto count_of = [&](Code value) { return ranking.counts[rules.items[value]]; };
    Lists rarest;
    for (size_t offer = 0; offer < offers.size(); ++offer) {
      call.check();
      const std::span<const Code> antecedent = rules.antecedents[offers[offer].rule];
      if (antecedent.empty()) {
        unconditional[offer / kWordBits] |= Word{1} << offer % kWordBits;
      } else {
        rarest.values.push_back(std::ranges::min(antecedent, {}, count_of));
      }
      rarest.end_list();
      antecedents.values.append(antecedent);
      antecedents.end_list();
    }
    list_tids(call, rarest, rules.items.size(), filed);
    for (Code value = 0; value < rules.items.size(); ++value) {
      if (value % 65536 == 0) call.check();
      if (rules.items[value] != kNoCode) value_of[rules.items[value]] = value;
    }
  }

  Buffer<Offer> offers;
  Lists antecedents;           // of each offer, so that a block reads them in order
  Lists filed;                 // by value: the offers whose antecedent has none rarer
  Buffer<Word> unconditional;  // a bit for each offer
  Buffer<Code> value_of;       // by item; kNoCode if no rule names it
};

// One thread's part of the work.
class Recommender : Immovable {
 public:
  Recommender(Call& call, const OfferIndex& index, uint64_t k)
      : call_(call),
        index_(index),
        k_(k),
        slot_of_(filled_buffer<uint32_t>(call, index.filed.size(), 0)),
        slots_(1, Slot{}) {}

  // Recommends for one block, of at most kBlockBits baskets.
  Buffer<Recommendation> run(const Lists& baskets, size_t begin, size_t end) {
    load(baskets, begin, end);
    for (size_t word = 0; word < marked_.size() && wanting_ != Bits{}; ++word) {
      if (word % 256 == 0) call_.check();
      for (Word left = marked_[word]; left != 0; left &= left - 1) {
        apply(word * kWordBits + std::countr_zero(left));
      }
    }
    return by_basket(begin);
  }

 private:
  using Bits = std::array<Word, kBlockWords>;

  // What the block has of one value. Slot 0 is that of every value that the block has not met.
  struct Slot {
    Bits holds;
    Bits has_or_got;
  };

  Slot& own_slot(Code value) {
    if (slot_of_[value] == 0) {
      slot_of_[value] = slots_.size();
      slots_.push_back({});
      met_.push_back(value);
    }
    return slots_[slot_of_[value]];
  }

  void load(const Lists& baskets, size_t begin, size_t end) {
    for_each_chunk(call_, std::span(met_), [&](std::span<Code> chunk) {
      for (const Code value : chunk) slot_of_[value] = 0;
    });
    met_.clear();
    slots_.resize(1);
    taken_.clear();
    tallies_ = {};
    wanting_ = {};
    for (size_t position = 0; position < end - begin; ++position) {
      call_.check();
      const Word bit = Word{1} << position % kWordBits;
      wanting_[position / kWordBits] |= bit;
      for_each_chunk(call_, baskets[begin + position], [&](std::span<const Code> chunk) {
        for (const Code item : chunk) {
          const Code value = index_.value_of[item];
          if (value != kNoCode) own_slot(value).holds[position / kWordBits] |= bit;
        }
      });
    }
    marked_.assign(index_.unconditional);
    for (const Code value : met_) {
      call_.check();
      Slot& slot = slots_[slot_of_[value]];
      slot.has_or_got = slot.holds;
      for_each_chunk(call_, index_.filed[value], [&](std::span<const uint32_t> chunk) {
        for (const uint32_t offer : chunk)
          marked_[offer / kWordBits] |= Word{1} << offer % kWordBits;
      });
    }
  }

  void apply(size_t position) {
    const Offer offer = index_.offers[position];
    const std::span<const Code> antecedent = index_.antecedents[position];
    check_if_long(call_, antecedent.size());
    Bits takers;
    const Bits& served = slots_[slot_of_[offer.value]].has_or_got;
    for (size_t i = 0; i < kBlockWords; ++i) takers[i] = wanting_[i] & ~served[i];
    for (const Code value : antecedent) {
      const Bits& holds = slots_[slot_of_[value]].holds;
      for (size_t i = 0; i < kBlockWords; ++i) takers[i] &= holds[i];
    }
    Word any = 0;
    for (const Word word : takers) any |= word;
    if (any != 0) give(offer, takers);
  }

  void give(Offer offer, const Bits& takers) {
    call_.check();
    Slot& slot = own_slot(offer.value);
    for (size_t i = 0; i < kBlockWords; ++i) {
      slot.has_or_got[i] |= takers[i];
      for (Word left = takers[i]; left != 0; left &= left - 1) {
        const auto position = static_cast<uint32_t>(i * kWordBits + std::countr_zero(left));
        taken_.push_back({position, offer.value, offer.rule});
        if (++tallies_[position] == k_) wanting_[i] ^= left & -left;
      }
    }
  }

  Buffer<Recommendation> by_basket(size_t first_basket) {
    size_t total = 0;
    for (size_t& tally : tallies_) total += std::exchange(tally, total);
    Buffer<Recommendation> sorted(total);
    for_each_chunk(call_, std::span(taken_), [&](std::span<Recommendation> chunk) {
      for (Recommendation own : chunk) {
        const size_t position = tallies_[own.basket]++;
        own.basket += first_basket;
        sorted[position] = own;
      }
    });
    return sorted;
  }

  Call& call_;
  const OfferIndex& index_;
  uint64_t k_;
  Buffer<uint32_t> slot_of_;  // by value
  Buffer<Slot> slots_;
  Buffer<Code> met_;
  Buffer<Word> marked_;  // the offers to try
  Bits wanting_{};       // the baskets that have fewer than k
  std::array<size_t, kBlockBits> tallies_{};
  Buffer<Recommendation> taken_;  // with baskets counted from the block's first
};

}  // namespace

Buffer<Recommendation> recommend(const Context& context, const Baskets& baskets,
                                 const ScoredRules& rules, uint64_t k) {
  Call& call = context.call;
  const auto ranking = ItemRanking::of(context, baskets);
  call.begin_phase("indexing rules");
  const OfferIndex index(call, *ranking, rules);

  call.begin_phase("applying rules");
  Vector<Buffer<Recommendation>> blocks(ceil_div(baskets.size(), kBlockBits));
  Vector<std::unique_ptr<Recommender>> recommenders(call.threads());
  call.parallel_ranges(baskets.size(), kBlockBits, [&](size_t begin, size_t end, unsigned thread) {
    auto& own = recommenders[thread];
    if (!own) own = std::make_unique<Recommender>(call, index, k);
    blocks[begin / kBlockBits] = own->run(baskets.lists(), begin, end);
    if (thread == 0) call.set_progress(static_cast<double>(end) / baskets.size());
  });
  call.add_slices(1);
  return join_buffers(call, blocks);
}

}  // namespace pgp::itemsets
