// The rules of the search tree, which every strategy follows.
//
// A node stands for the items chosen on the way to it, and for the implied ones: those that all of
// its baskets hold. Its frequent extensions are either ahead, each giving a child that keeps only
// the ones after it, or behind, having been left to another branch. As in LCM (Uno, Kiyomi and
// Arimura, 2004), the ones behind show whether a set is closed or maximal, so no node needs to know
// what another has found.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "core/itemsets/baskets.h"
#include "core/itemsets/bitmaps.h"
#include "core/itemsets/items.h"
#include "core/itemsets/query.h"
#include "core/mining/pattern_list.h"
#include "core/mining/thresholds.h"

namespace pgp::itemsets {

// What a search looks for.
struct Goal {
  Kind kind;
  uint32_t frequent;  // the least frequent count
  size_t min_size;
  size_t max_size;
  size_t required;  // the items that every result holds
  std::optional<uint64_t> top_k;
  ResultLimits limits;
  // For closed and maximal sets: the search leaves out the spare twins, and its results get them.
  const Twins* twins = nullptr;

  bool looks_behind() const { return kind != Kind::kAll; }
};

// Thrown as soon as a search is certain to find more than ResultLimits::sets.
struct TooManyResults : std::exception {};

// How many of a node's extensions are left. It has children if some are ahead.
struct Branching {
  uint32_t behind = 0;
  uint32_t ahead = 0;

  uint32_t size() const { return behind + ahead; }
};

struct NodeSize {
  size_t chosen = 0;
  size_t implied = 0;
};

// One thread's position in the tree, and the sets that it has found.
class alignas(64) Visitor : Immovable {
 public:
  // What the visitors of a search have found together.
  struct Totals {
    std::atomic<uint64_t> sets = 0;
    std::atomic<uint64_t> exact_rules = 0;
  };

  Visitor(Call& call, const Goal& goal, TopKThreshold& top_k, Totals& totals)
      : call_(call),
        goal_(goal),
        spare_twins_(goal.twins != nullptr ? goal.twins->spare_count() : 0),
        top_k_(top_k),
        totals_(totals) {}

  const Goal& goal() const { return goal_; }

  NodeSize size() const { return {chosen_.size(), implied_.size()}; }
  std::span<const Code> implied() const { return implied_; }
  void choose(Code item) { chosen_.push_back(item); }
  void imply(std::span<const Code> items) { implied_.append(items); }
  // Goes back to an ancestor.
  void rewind(NodeSize size) {
    chosen_.clear();
    chosen_.extend(size.chosen);
    implied_.clear();
    implied_.extend(size.implied);
  }

  // Whether a result can lie at or below a node, which has `ahead` extensions yet to be counted.
  bool wants(NodeSize size, uint32_t count, size_t ahead) const;
  // Whether the extensions of a node have to be counted before it is visited.
  bool needs_counts(NodeSize size, size_t extensions) const {
    return extensions > 0 && (goal_.looks_behind() || size.chosen < goal_.max_size);
  }

  // Records the results of the current node. Of `extensions`, whose first `behind` are behind,
  // those that still matter move to the front, the ones ahead by rising count. items[row] is the
  // item of an extension.
  Branching visit(uint32_t count, std::span<Extension> extensions, size_t behind,
                  const Code* items);
  // Like visit(), for a node whose extensions need no counts.
  void visit_leaf(uint32_t count);

  PatternList take_results() { return std::move(results_); }

 private:
  void record_closure(uint32_t count);
  void record_subsets(uint32_t count);
  void record_subsets_of_size(uint32_t count, size_t implied);
  void expect(uint64_t sets);
  void record_leaves(std::span<const Extension> ahead, const Code* items);
  bool record(const Pattern& pattern);
  void keep_best();

  Call& call_;
  const Goal goal_;
  const size_t spare_twins_;
  TopKThreshold& top_k_;
  Totals& totals_;

  Buffer<Code> chosen_;
  Buffer<Code> implied_;
  PatternList results_;
  // The counts that are not in `totals_` yet.
  uint64_t new_sets_ = 0;
  uint64_t new_rules_ = 0;
  size_t largest_ = 0;

  // The next three members serve top_k. Once `results_` has been cut to the best k, its k-th is the
  // one to beat.
  Buffer<uint64_t> unreported_;
  bool is_cut_ = false;
  size_t next_cut_ = 0;

  Buffer<Code> sorted_chosen_;
  Buffer<Code> sorted_implied_;
  Buffer<uint32_t> picks_;
  Buffer<Code> itemset_;
};

// A visitor for each of the call's threads.
class Visitors : Immovable {
 public:
  Visitors(Call& call, const Goal& goal);

  const Goal& goal() const { return visitors_[0]->goal(); }
  Visitor& operator[](unsigned thread) { return *visitors_[thread]; }
  // Everything that was found, in no order. With top_k that includes the best k.
  PatternList take_results();

 private:
  Call& call_;
  TopKThreshold top_k_;
  Visitor::Totals totals_;
  std::vector<std::unique_ptr<Visitor>> visitors_;
};

// The top of the search tree, once it has been visited. All its extensions are ahead.
struct Root {
  const Baskets& baskets;
  std::span<const Code> chosen;
  std::span<const Code> implied;
  std::span<const Extension> extensions;
  std::span<const Code> items;  // of each row: the frequent items, most frequent first
  double occurrences;           // the sum of the extensions' counts
};

}  // namespace pgp::itemsets
