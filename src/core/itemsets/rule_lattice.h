// The rules that the search of mine_top_rules may still extend, by the size of their antecedent.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/memory/buffer.h"

namespace pgp::itemsets {

struct Confidence {
  uint32_t both;
  uint32_t antecedent;

  uint32_t exceptions() const { return antecedent - both; }
  bool operator<(const Confidence& other) const {
    return uint64_t{both} * other.antecedent < uint64_t{other.both} * antecedent;
  }
};

// A rule's children add an item with a lower row, so a path takes the rarest item first.
struct RuleNode {
  uint32_t row;  // of the item that it adds; for an empty antecedent, of the consequent
  Confidence own;
  Confidence best;  // among itself and the rules with a part of its antecedent
  // A bound for Fisher's test. Every larger rule has an item in its antecedent such that at most
  // this many baskets hold the rest of the antecedent, and neither that item nor the consequent.
  uint32_t neither;
  uint32_t first_child = 0;
  uint32_t end_child = 0;
};

// The rules with `depth` items in the antecedent. Children of one parent lie together, by row.
struct RuleLayer {
  // The rules, one layer up, that lack one item of a node. The last is its parent.
  std::span<const uint32_t> subrules_of(size_t node) const {
    return {subrules.data() + node * depth, depth};
  }
  size_t bytes() const { return nodes.bytes() + subrules.bytes(); }

  size_t depth = 0;
  Buffer<RuleNode> nodes{};
  Buffer<uint32_t> subrules{};
};

// A node of the last of some layers, as the parent of new rules.
class RuleParent {
 public:
  explicit RuleParent(std::span<const RuleLayer> layers)
      : layers_(layers), path_(layers.size()), subrules_(layers.size()), ends_(layers.size()) {}

  void move_to(uint32_t node) {
    const RuleLayer& layer = layers_.back();
    for (size_t i = 0; i < layer.depth; ++i) {
      const RuleNode& above = layers_[layer.depth - 1].nodes[layer.subrules_of(node)[i]];
      subrules_[i] = above.first_child;
      ends_[i] = above.end_child;
    }
    subrules_.back() = node;
    for (size_t depth = layer.depth; depth > 0; --depth) {
      path_[depth] = layers_[depth].nodes[node].row;
      node = layers_[depth].subrules_of(node).back();
    }
    path_[0] = layers_[0].nodes[node].row;
  }

  const RuleNode& node() const { return layers_.back().nodes[subrules_.back()]; }
  // The rows of the consequent and then of the antecedent.
  std::span<const uint32_t> path() const { return path_; }
  // The siblings whose last items could extend this rule. The rule must have an antecedent, and
  // find_subrules() must not have been called.
  std::span<const RuleNode> earlier_siblings() const {
    return {&layers_.back().nodes[subrules_[subrules_.size() - 2]], &node()};
  }

  // Whether the layer has every rule that lacks one item of the child with `row`, with a count of
  // at least `least`. Rows must ascend from call to call.
  bool find_subrules(uint32_t row, uint64_t least) {
    const RuleNode* const nodes = layers_.back().nodes.data();
    for (size_t i = subrules_.size() - 1; i-- > 0;) {
      const RuleNode* next = nodes + subrules_[i];
      const RuleNode* const end = nodes + ends_[i];
      // In dense data it is the next one.
      if (next != end && next->row < row && ++next != end && next->row < row) {
        next = std::ranges::lower_bound(next, end, row, {}, &RuleNode::row);
      }
      subrules_[i] = next - nodes;
      if (next == end || next->row != row || next->own.both < least) return false;
    }
    return true;
  }
  // What find_subrules() has found, as RuleLayer::subrules_of gives them.
  std::span<const uint32_t> subrules() const { return subrules_; }

 private:
  std::span<const RuleLayer> layers_;
  Buffer<uint32_t> path_;
  Buffer<uint32_t> subrules_;
  Buffer<uint32_t> ends_;
};

}  // namespace pgp::itemsets
