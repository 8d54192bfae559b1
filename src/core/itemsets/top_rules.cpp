// The search for the best k rules that pass a test of significance.
//
// For each consequent, the search adds one item to the antecedent at a time. A further item can
// only lower a rule's count, and the number of exceptions that each of its items removes. Those two
// numbers bound the rank and the p-value of all larger rules. So a rule is kept for extending only
// while both bounds pass, and is counted only if all rules that lack one of its items were kept.
//
// The kept rules form a lattice, with a layer for each size. A layer's children are counted in
// batches, first with the consequent and then, for the few that survive, without it. Rules of two
// items are searched first, because they are cheap and give a k-th best rule that prunes most of
// the rest.
#include "core/itemsets/top_rules.h"

#include <algorithm>

#include "core/itemsets/items.h"
#include "core/itemsets/rule_lattice.h"

namespace pgp::itemsets {
namespace {

// This type holds the product of three counts.
using Wide = __int128;

Wide scaled_leverage(const RuleCounts& counts, uint32_t baskets) {
  return Wide{counts.both} * baskets - Wide{counts.antecedent} * counts.consequent;
}

// Which items each side may have.
class AllowedItems {
 public:
  AllowedItems(Call& call, const Baskets& baskets, const RuleSides& sides)
      : antecedent(flags_of(call, baskets, sides.antecedent)),
        consequent(flags_of(call, baskets, sides.consequent)) {}

  RuleSpace space(Call& call, const Baskets& baskets, const ItemRanking& ranking,
                  size_t max_size) const {
    RuleSpace space{0, 0, 0, max_size, 0};
    for (size_t item = 0; item < baskets.item_count(); ++item) {
      if (item % 65536 == 0) call.check();
      if (ranking.counts[item] == 0) continue;
      space.antecedent_items += antecedent[item] ? 1 : 0;
      space.consequent_items += consequent[item] ? 1 : 0;
      space.on_both_sides += antecedent[item] && consequent[item] ? 1 : 0;
    }
    const size_t items =
        space.antecedent_items + (space.consequent_items > space.on_both_sides ? 1 : 0);
    if (space.consequent_items > 0) space.largest = std::min({max_size, baskets.longest(), items});
    return space;
  }

  Buffer<bool> antecedent;
  Buffer<bool> consequent;

 private:
  static Buffer<bool> flags_of(Call& call, const Baskets& baskets,
                               const std::optional<Buffer<Code>>& items) {
    Buffer<bool> flags = filled_buffer(call, baskets.item_count(), !items);
    if (!items) return flags;
    for (const Code item : *items) flags[item] = true;
    return flags;
  }
};

// Candidates for new rules. Each prefix stands for one parent.
struct RuleCandidates {
  // Ends a prefix, unless no candidate was appended for it.
  void end_parent(uint32_t parent, std::span<const uint32_t> prefix, uint32_t prefix_count) {
    if (batch.candidates.size() == batch.candidate_starts.back()) return;
    batch.prefix_rows.append(prefix);
    batch.end_prefix();
    parents.push_back(parent);
    prefix_counts.push_back(prefix_count);
  }

  void append(RuleCandidates& other) {
    for (size_t i = 0; i < other.parents.size(); ++i) {
      batch.candidates.append(other.batch.candidates_of(i));
      end_parent(other.parents[i], other.batch.prefix(i), other.prefix_counts[i]);
    }
  }

  Batch batch;
  Buffer<uint32_t> parents;
  Buffer<uint32_t> prefix_counts;
};

// What one task has made of its candidates.
struct Verdicts {
  TopRules rules;
  RuleLayer kept;
  Buffer<Code> antecedent;  // scratch
};

class TopRuleSearch : Immovable {
 public:
  TopRuleSearch(const Context& context, const Baskets& baskets, const ItemRanking& ranking,
                const TopRuleQuery& query, const AllowedItems& allowed, const RuleSpace& space)
      : call_(context.call),
        baskets_(baskets),
        ranking_(ranking),
        query_(query),
        allowed_(allowed),
        space_(space),
        frequent_(query.thresholds.least_count(baskets.size())),
        rows_(ranking.reaching(frequent_)),
        counter_(context, baskets, ranking, rows_),
        batch_limit_(context.batch_limit(context.processors.cpu())),
        best_(call_, query.order, query.top_k, baskets.size()) {}

  TopRules run() {
    const Buffer<uint32_t> consequents = promising_first();
    // Pairs are cheap, and mostly give a k-th best that spares the larger rules of most
    // consequents.
    call_.begin_phase("searching rules of 2 items");
    search(consequents, 2, 2);
    if (space_.largest > 2) {
      call_.begin_phase("searching larger rules");
      search(consequents, 3, space_.largest);
    }
    call_.begin_phase("sorting");
    return best_.take();
  }

 private:
  Buffer<uint32_t> promising_first() const {
    Buffer<uint32_t> rows;
    for (uint32_t row = 0; row < rows_; ++row) {
      if (row % 65536 == 0) call_.check();
      if (allowed_.consequent[ranking_.items[row]]) rows.push_back(row);
    }
    const auto perfect_rule = [&](uint32_t row) {
      const uint32_t count = counter_.count_of(row);
      return RuleCounts{count, count, count, 1};
    };
    parallel_sort(call_, std::span(rows), [&](uint32_t a, uint32_t b) {
      return !best_.is_no_worse(perfect_rule(b), perfect_rule(a));
    });
    return rows;
  }

  // Consequents go in groups: small ones at first, so that the k-th best rises early, and then as
  // large as fill a batch.
  void search(std::span<const uint32_t> consequents, size_t min_size, size_t max_size) {
    min_size_ = min_size;
    max_size_ = max_size;
    for (size_t done = 0, group = 1; done < consequents.size();) {
      group = std::min(group, consequents.size() - done);
      const size_t widest = search_group(consequents.subspan(done, group));
      done += group;
      call_.set_progress(static_cast<double>(done) / consequents.size());
      if (widest < batch_limit_ / 4) group *= 2;
      if (widest > batch_limit_) group = ceil_div(group, 2);
    }
  }

  // Returns the most candidates of any one size.
  size_t search_group(std::span<const uint32_t> consequents) {
    layers_.clear();
    Buffer<RuleNode>& roots = layers_.emplace_back().nodes;
    for (const uint32_t row : consequents) {
      if (roots.size() % 65536 == 0) call_.check();
      const Confidence share{counter_.count_of(row), static_cast<uint32_t>(baskets_.size())};
      roots.push_back({row, share, share, share.exceptions()});
    }
    size_t widest = 0;
    while (!layers_.back().nodes.empty()) {
      // New rules are tested at their own size, and kept by the test of the next.
      while (tests_.size() <= layers_.size() && tests_.size() + 2 <= space_.largest) {
        tests_.emplace_back(space_, tests_.size() + 2, query_.max_p);
      }
      RuleLayer next{layers_.size()};
      size_t candidates = 0;
      for (size_t begin = 0; begin < layers_.back().nodes.size();) {
        const size_t end = end_of_batch(begin);
        candidates += extend(std::exchange(begin, end), end, next);
        check_memory(next);
      }
      widest = std::max(widest, candidates);
      link_to_parents(next);
      layers_.push_back(std::move(next));
    }
    return widest;
  }

  size_t end_of_batch(size_t node) const {
    const RuleLayer& layer = layers_.back();
    for (size_t weight = 0; node < layer.nodes.size() && weight < batch_limit_; ++node) {
      weight += layer.depth + 1;
      if (layer.depth == 0) {
        weight += std::min(rows_, layer.nodes[node].own.both * baskets_.longest());
      } else {
        weight += node - layers_[layer.depth - 1].nodes[layer.subrules_of(node).back()].first_child;
      }
    }
    return node;
  }

  void check_memory(const RuleLayer& next) const {
    // A smaller layer is no explosion, even if memory is short.
    if (next.nodes.size() < kMiB) return;
    if (next.nodes.size() < kGiB && next.bytes() < call_.available_for(workspace::kSetsOfRules))
      return;
    throw Error(ErrorCode::kLimitExceeded,
                concat("the search would have to extend more than ", next.nodes.size(),
                       " rules of ", next.depth + 1, " items"),
                "Lower max_size or top_k, raise min_count, or raise pg_patterns.memory_limit.");
  }

  void link_to_parents(const RuleLayer& next) {
    for (size_t node = 0; node < next.nodes.size(); ++node) {
      if (node % 65536 == 0) call_.check();
      RuleNode& parent = layers_.back().nodes[next.subrules_of(node).back()];
      if (parent.end_child == 0) parent.first_child = node;
      parent.end_child = node + 1;
    }
  }

  // Runs action(index, parent, part, thread) for each index below `count`, and returns the parts in
  // the order of their indexes.
  template <class Part, class Action>
  Vector<Part> in_parts(size_t count, const Action& action) {
    const size_t grain = count / (8 * size_t{call_.threads()}) + 1;
    Vector<Part> parts(ceil_div(count, grain));
    call_.parallel_ranges(count, grain, [&](size_t begin, size_t end, unsigned thread) {
      RuleParent parent(layers_);
      Part part;
      for (size_t index = begin; index < end; ++index) {
        call_.check();
        action(index, parent, part, thread);
      }
      parts[begin / grain] = std::move(part);
    });
    return parts;
  }

  template <class Action>
  RuleCandidates gather(size_t count, const Action& action) {
    RuleCandidates all;
    for (RuleCandidates& part : in_parts<RuleCandidates>(count, action)) all.append(part);
    return all;
  }

  // Judges the children of some nodes of the last layer, and returns how many were counted.
  size_t extend(size_t begin, size_t end, RuleLayer& next) {
    RuleCandidates whole = gather(
        end - begin, [&](size_t index, RuleParent& parent, RuleCandidates& out, unsigned thread) {
          parent.move_to(begin + index);
          add_candidates(parent, out.batch.candidates, thread);
          out.end_parent(begin + index, parent.path(), parent.node().own.both);
        });
    counter_.count(whole.batch, whole.prefix_counts);

    // Most candidates end here, and their antecedents need no count.
    RuleCandidates antecedents = gather(whole.parents.size(), [&](size_t index, RuleParent& parent,
                                                                  RuleCandidates& out, unsigned) {
      parent.move_to(whole.parents[index]);
      const uint64_t least = least_for_children(parent);
      for (const Extension candidate : whole.batch.candidates_of(index)) {
        if (candidate.count >= least) out.batch.candidates.push_back(candidate);
      }
      out.end_parent(whole.parents[index], parent.path().subspan(1), parent.node().own.antecedent);
    });
    const Buffer<Extension> with_consequent{
        std::span<const Extension>(antecedents.batch.candidates)};
    counter_.count(antecedents.batch, antecedents.prefix_counts);

    const auto judge_children = [&](size_t index, RuleParent& parent, Verdicts& out, unsigned) {
      parent.move_to(antecedents.parents[index]);
      const Batch& batch = antecedents.batch;
      for (size_t i = batch.candidate_starts[index]; i < batch.candidate_starts[index + 1]; ++i) {
        const auto [row, count] = batch.candidates[i];
        parent.find_subrules(row, 0);
        judge(parent, row, {with_consequent[i].count, count}, out);
      }
    };
    for (const Verdicts& part : in_parts<Verdicts>(antecedents.parents.size(), judge_children)) {
      best_.add(part.rules);
      next.nodes.append(part.kept.nodes);
      next.subrules.append(part.kept.subrules);
    }
    return whole.batch.candidates.size();
  }

  const FisherTest& test_of(size_t size) const { return tests_[size - 2]; }

  // With a lower count, no child can be a result or lead to one.
  uint64_t least_for_children(const RuleParent& parent) const {
    const size_t size = parent.path().size() + 1;
    return std::max({frequent_, test_of(size).least_both(parent.node().neither),
                     best_.least_count(counter_.count_of(parent.path()[0]), size - 1)});
  }

  void add_candidates(RuleParent& parent, Buffer<Extension>& out, unsigned thread) {
    const uint64_t least = least_for_children(parent);
    if (least > parent.node().own.both) return;
    if (parent.path().size() > 1) {
      for (const RuleNode& sibling : parent.earlier_siblings()) {
        if (parent.find_subrules(sibling.row, least)) out.push_back({sibling.row, 0});
      }
      return;
    }
    const size_t first = out.size();
    counter_.list_companions(parent.node().row, least, out, thread);
    const auto is_barred = [&](Extension own) {
      return !allowed_.antecedent[ranking_.items[own.row]];
    };
    out.resize(std::remove_if(out.begin() + first, out.end(), is_barred) - out.begin());
  }

  // Judges the child of `parent` that adds `row`, whose subrules have been found.
  void judge(const RuleParent& parent, uint32_t row, Confidence own, Verdicts& out) const {
    RuleNode node{row, own, {0, 1}, own.exceptions()};
    for (const uint32_t index : parent.subrules()) {
      const RuleNode& subrule = layers_.back().nodes[index];
      node.best = std::max(node.best, subrule.best);
      node.neither = std::min(node.neither, subrule.own.exceptions() - own.exceptions());
    }
    const auto size = static_cast<uint32_t>(parent.path().size() + 1);
    const uint32_t consequent = counter_.count_of(parent.path()[0]);
    if (node.best < own) {
      const RuleCounts counts{own.both, own.antecedent, consequent, size - 1};
      if (size >= min_size_ && best_.reaches_kth(counts) &&
          static_cast<double>(own.both) / own.antecedent >= query_.min_confidence) {
        offer(parent, node, counts, out);
      }
      node.best = own;
    }
    if (size < max_size_ && own.both >= test_of(size + 1).least_both(node.neither) &&
        best_.reaches_kth({own.both, own.both, consequent, size})) {
      out.kept.nodes.push_back(node);
      out.kept.subrules.append(parent.subrules());
    }
  }

  // `node.best` is still that of the smaller rules, on which this rule improves.
  void offer(const RuleParent& parent, const RuleNode& node, const RuleCounts& counts,
             Verdicts& out) const {
    call_.check();
    TopRule rule{counts, ranking_.items[parent.path()[0]]};
    out.antecedent.clear();
    for (const uint32_t row : parent.path().subspan(1))
      out.antecedent.push_back(ranking_.items[row]);
    out.antecedent.push_back(ranking_.items[node.row]);
    std::ranges::sort(out.antecedent);
    if (!best_.beats_kth(rule, out.antecedent)) return;

    const Confidence own = node.own;
    for (const uint32_t index : parent.subrules()) {
      const Confidence without = layers_.back().nodes[index].own;
      const Contingency table{own.both, own.exceptions(), without.both - own.both,
                              without.exceptions() - own.exceptions()};
      rule.p_value = std::max(rule.p_value, test_of(counts.antecedent_size + 1).p_value(table));
      if (rule.p_value > query_.max_p) return;
    }
    const uint64_t gain =
        uint64_t{own.both} * node.best.antecedent - uint64_t{node.best.both} * own.antecedent;
    rule.improvement = static_cast<double>(gain) /
                       static_cast<double>(uint64_t{own.antecedent} * node.best.antecedent);
    out.rules.add(rule, out.antecedent);
  }

  Call& call_;
  const Baskets& baskets_;
  const ItemRanking& ranking_;
  const TopRuleQuery& query_;
  const AllowedItems& allowed_;
  RuleSpace space_;
  uint64_t frequent_;
  size_t rows_;
  ExtensionCounter counter_;
  size_t batch_limit_;
  BestRules best_;
  Vector<FisherTest> tests_;  // from size 2 on
  // The sizes of the rules that the current pass offers.
  size_t min_size_ = 0;
  size_t max_size_ = 0;
  Vector<RuleLayer> layers_;
};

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
    return reaches_kth({count, count, consequent, antecedent_size});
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
  for_each_chunk(call_, best_.values(), [&](std::span<TopRule> chunk) {
    for (TopRule& rule : chunk) {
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

TopRules mine_top_rules(const Context& context, const Baskets& baskets, const TopRuleQuery& query,
                        const RuleSides& sides) {
  const auto ranking = ItemRanking::of(context, baskets);
  const AllowedItems allowed(context.call, baskets, sides);
  const RuleSpace space = allowed.space(context.call, baskets, *ranking, query.max_size);
  if (space.largest < 2 || ranking->reaching(query.thresholds.least_count(baskets.size())) < 2) {
    return {};
  }
  return TopRuleSearch(context, baskets, *ranking, query, allowed, space).run();
}

}  // namespace pgp::itemsets
