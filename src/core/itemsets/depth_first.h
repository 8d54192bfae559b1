// The two depth-first searches: over bitmaps for dense data, and over lists for sparse data.
#pragma once

#include <memory>

#include "core/itemsets/itemset_processor.h"
#include "core/itemsets/visitor.h"

namespace pgp::itemsets {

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
