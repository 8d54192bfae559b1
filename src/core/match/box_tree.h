// Rows of few columns, ordered in space, with a box around each group of them.
//
// A search skips a box that lies beyond its radius. The tree is a k-d tree whose splits are
// gathered into wide nodes, so that one pass of a vector or a warp scores all of a node's boxes, or
// all of a leaf's rows. docs/internals/pruning.md shows why nothing is lost.
#pragma once

#include <array>
#include <memory>
#include <span>

#include "core/match/quantizer.h"

namespace pgp::match {

struct BoxChild {
  enum class Kind : uint32_t {
    kNode,
    kLeaf,
    kEqualRows,  // a leaf whose rows are the same to the bit, in the order in which they win ties
  };

  uint32_t first = 0;  // the number of the node, or the position of the leaf's first row
  uint32_t rows = 0;
  Kind kind = Kind::kLeaf;
};

struct BoxNode {
  static constexpr uint32_t kLanes = 32;

  uint32_t size = 0;
  BoxChild children[kLanes];  // NOLINT(modernize-avoid-c-arrays): the GPU reads it too
};

// A tree as the kernels see it, in host or GPU memory. Node 0 is the root.
struct Boxes {
  static constexpr uint32_t kLanes = BoxNode::kLanes;
  // No path from the root has more nodes.
  static constexpr uint32_t kMostLevels = 12;

  const BoxNode* nodes = nullptr;
  const float* corners = nullptr;
  const float* points = nullptr;  // the quantized rows: a column, then kLanes of padding, and so on
  const RowNumber* rows = nullptr;  // the row at each position
  size_t count = 0;
  uint32_t width = 0;
  uint32_t outliers = 0;  // the first positions, which no box holds

  PGP_HOST_DEVICE const float* column(uint32_t number) const {
    return points + number * (count + kLanes);
  }
  // The lowest value of a column in each of a node's children. The highest ones follow.
  PGP_HOST_DEVICE const float* lows(uint32_t node, uint32_t number) const {
    return corners + (size_t{node} * width + number) * 2 * kLanes;
  }
};

class BoxTree : public Derived {
 public:
  static constexpr size_t kMostColumns = 32;

  // Whether boxes can bound the problem's distances.
  static bool can_serve(const Problem& problem);
  static size_t bytes_for(const Rows& table);
  // The tree is kept with the problem's input, if it has one.
  static std::shared_ptr<const BoxTree> of(Call& call, const Problem& problem);
  static bool is_kept(const Problem& problem);

  // The `chosen` of `rows` in an order that keeps near ones together.
  static Buffer<RowNumber> order_in_space(Call& call, const Quantizer& quantizer, const Rows& rows,
                                          std::span<const RowNumber> chosen);

  BoxTree(Call& call, const Space& space, const Rows& table);

  // `space` is the tree's own, or one with the same signature.
  Quantizer quantizer_for(const Space& space) const;
  std::span<const double> centre() const { return plan_.centre(); }
  Boxes boxes() const;
  size_t node_count() const { return nodes_.size(); }
  size_t host_bytes() const override {
    return points_.bytes() + rows_.bytes() + nodes_.bytes() + corners_.bytes();
  }

 private:
  void fit_leaf(Call& call, const Rows& table, size_t node, uint32_t lane);
  void fit_parent(size_t node, uint32_t lane);
  float* lows(size_t node, uint32_t column) {
    return const_cast<float*>(boxes().lows(node, column));
  }

  QuantizerPlan plan_;
  uint32_t outliers_ = 0;
  Buffer<float> points_;
  Buffer<RowNumber> rows_;
  Buffer<BoxNode> nodes_;
  Buffer<float> corners_;
};

// Calls visit(Constant<form>()) for a form that boxes can bound.
template <class Visit>
auto with_box_form(Form form, const Visit& visit) {
  if (form == Form::kSquares) return visit(Constant<Form::kSquares>());
  if (form == Form::kAbsolute) return visit(Constant<Form::kAbsolute>());
  return visit(Constant<Form::kLargest>());
}

}  // namespace pgp::match
