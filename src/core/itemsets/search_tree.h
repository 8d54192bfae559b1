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
#include "core/itemsets/costs.h"
#include "core/itemsets/items.h"
#include "core/itemsets/itemset_processor.h"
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
    chosen_.reuse_for(size.chosen);
    implied_.reuse_for(size.implied);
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

// The ways to walk the tree: level by level, or depth first.

// The level-wise search: nodes of the search tree that are counted together, as one batch.
//
// A GPU, and many threads, need thousands of candidates at a time. So a Level takes as many nodes
// of one depth as fit in a batch, has a processor count all their extensions, and then visits them.
// Its children come in batches too, and everything below one batch is searched before
// the next is made, which bounds memory. Once the subtrees are many and small, finish_depth_first()
// hands each to a thread.

// Node i has prefix i of the batch as its chosen items, beyond the root's, and the candidates of
// that prefix as its extensions.
class Level : Immovable {
 public:
  // The level of the root alone.
  Level(const Context& context, const Root& root, Visitors& visitors,
        std::shared_ptr<const Bitmaps> bitmaps);

  const Bitmaps& bitmaps() const { return *bitmaps_; }
  size_t depth() const { return depth_; }

  // What lies below a level that has been visited.
  struct Outlook {
    size_t parents = 0;
    costs::Counting children;
    double depth_first_seconds = 0;  // for the children alone, on one thread
    costs::Compressing compressing;
    double compressed_seconds = 0;  // the same, once all parents have been compressed
    double largest_share = 0;       // of the candidates, below one parent
  };
  Outlook outlook() const;

  bool has_more_children() const { return next_parent_ < nodes_.size(); }
  // Makes as many children as fit in a batch, not yet counted. Leaves are visited on the way.
  std::unique_ptr<Level> next_children(size_t batch_limit);
  // Makes all children of the root, counted. The pairs are of positions among the root's
  // extensions.
  std::unique_ptr<Level> children_from(std::span<const Pair> pairs);

  // Counts the batch. First drops the baskets and items that no longer matter, where that pays.
  void count(Processor& processor);
  void visit(Processor& processor);
  // Searches all that lies below the level, on threads. A GPU first compresses the bitmaps for each
  // node, which is most of the work where the baskets are many.
  void finish_depth_first(Processor& processor);

 private:
  struct Node {
    uint32_t count;
    Branching branching;
    uint32_t whole_count;  // if not 0, the only child takes all extensions ahead
    // The implied items: the ancestors' are in `inherited_`, and the node's own in `gained_`.
    size_t inherited_start;
    uint32_t inherited;
    uint32_t gained;
  };
  // A child takes its parent's extensions from `first` to `end`.
  struct Child {
    uint32_t parent;
    uint32_t first;
    uint32_t end;
  };

  Level(const Level& parent, size_t depth);

  std::span<const Extension> extensions_of(size_t node) const;
  NodeSize size_of(size_t node) const;
  uint32_t count_of(const Child& child) const;
  void move_to(Visitor& visitor, size_t node) const;
  void fill(Level& level, size_t index, const Child& child) const;
  void visit_leaves(std::span<const Child> leaves);
  void count_wholes(Processor& processor);
  Buffer<uint32_t> parents_in_order() const;
  size_t compressed_bytes(size_t node) const;

  const Context& context_;
  const Root& root_;
  Visitors& visitors_;
  std::shared_ptr<const Bitmaps> bitmaps_;
  size_t depth_ = 0;
  Batch batch_;
  Buffer<Node> nodes_;
  Buffer<Code> inherited_;
  Buffer<Code> gained_;  // at the positions of each node's candidates
  size_t next_parent_ = 0;
  uint32_t next_child_ = 0;
};

// The two depth-first searches: over bitmaps for dense data, and over lists for sparse data.

// Whether a node that has `count` of the baskets of its bitmaps gains by a copy of just those.
bool pays_to_compress(size_t baskets, size_t count, size_t ahead);

// Finishes a subtree on one thread, over bitmaps that shrink to the baskets of the current node.
class DepthFirstSearch : Immovable {
 public:
  DepthFirstSearch(const Context& context, Visitor& visitor)
      : call_(context.call), kernels_(context.kernels), visitor_(visitor) {}

  // Searches below the visitor's current node, which has been visited. That node's `count` baskets
  // are those that all rows of `prefix` hold.
  void run(const Bitmaps& bitmaps, std::span<const uint32_t> prefix, uint32_t count,
           std::span<const Extension> extensions, size_t behind);
  // Like run(), for a node whose extensions have been compressed to `words`; see
  // Processor::compress.
  void run_compressed(const Bitmaps& bitmaps, const Word* words, uint32_t count,
                      std::span<const Extension> extensions, size_t behind);

 private:
  struct Node {
    const Bitmaps* bitmaps = nullptr;
    const Word* baskets = nullptr;  // null for all of them
    Buffer<Extension> extensions;
    NodeSize size;
    size_t behind = 0;
    size_t next = 0;           // the children from this extension on are done
    uint32_t whole_count = 0;  // if not 0, the only child takes all extensions ahead
    Buffer<Word> own_baskets;
    Bitmaps own_bitmaps;
  };

  void search_from_root();
  Node& node_at(size_t depth);
  void restrict_to(Node& node, uint32_t row);
  void count(const Node& node, std::span<Extension> extensions);
  void open(Node& node, uint32_t count, size_t behind);
  void compress(Node& node, uint32_t count);
  uint32_t count_whole(const Node& node);
  bool visit_next_child(Node& parent, Node& child);

  Call& call_;
  const BitKernels& kernels_;
  Visitor& visitor_;
  // The path from the subtree's root. Nodes stay for their memory when the search backs out.
  Vector<std::unique_ptr<Node>> path_;
  Node scratch_;
};

// The search for sparse data. Each node scans just the baskets that hold it, as lists of items, in
// the manner of LCM. A node whose baskets turn out to be dense goes on over bitmaps.

void search_by_projection(const Context& context, const Root& root, Visitors& visitors);

}  // namespace pgp::itemsets
