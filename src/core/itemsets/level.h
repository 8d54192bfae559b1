// The level-wise search: nodes of the search tree that are counted together, as one batch.
//
// A GPU, and many threads, need thousands of candidates at a time. So a Level takes as many nodes
// of one depth as fit in a batch, has a processor count all their extensions, and then visits them
// (visitor.h). Its children come in batches too, and everything below one batch is searched before
// the next is made, which bounds memory. Once the subtrees are many and small, finish_depth_first()
// hands each to a thread.
#pragma once

#include <memory>

#include "core/itemsets/costs.h"
#include "core/itemsets/itemset_processor.h"
#include "core/itemsets/visitor.h"

namespace pgp::itemsets {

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

}  // namespace pgp::itemsets
