#include "core/match/box_tree.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/exec/fresh_memory.h"
#include "core/exec/loops.h"
#include "core/exec/sort.h"

namespace pgp::match {
namespace {

constexpr uint32_t kBoxLanes = BoxNode::kLanes;

// Quantizes some rows, and splits them again and again at the median of their widest column.
class Splitter {
 public:
  // row_at(i) is the i-th of `count` rows. No leaf has over `leaf_rows`, unless it cannot be split.
  template <class RowAt>
  Splitter(Call& call, const Quantizer& quantizer, const Rows& source, size_t count,
           const RowAt& row_at, uint32_t leaf_rows)
      : points(quantizer.numbers * (count + kBoxLanes)),
        rows(count),
        call_(call),
        width_(quantizer.numbers),
        leaf_rows_(leaf_rows) {
    touch_on_threads(call, std::span(points));
    touch_on_threads(call, std::span(rows));
    std::atomic<uint32_t> misfits = 0;
    call.parallel_ranges(count, 8192, [&](size_t begin, size_t end, unsigned) {
      for (size_t i = begin; i < end; ++i) {
        rows[i] = row_at(i);
        const FloatStore store{column(0) + i, count + kBoxLanes, width_};
        if (quantizer.quantize_row<OneLane>(source, rows[i], store).bias > -HUGE_VALF) continue;
        column(0)[i] = -HUGE_VALF;
        ++misfits;
      }
    });
    for (uint32_t i = 0; i < width_; ++i) std::fill_n(column(i) + count, kBoxLanes, 0.0F);
    const auto all = static_cast<uint32_t>(count);
    if (misfits > 0) outliers = partition({0, all}, 0, -FLT_MAX);
    grow({outliers, all - outliers});
  }

  Buffer<float> points;
  Buffer<RowNumber> rows;
  Buffer<BoxNode> nodes;  // each comes after its parent
  uint32_t outliers = 0;

 private:
  float* column(uint32_t number) { return points.data() + number * (rows.size() + kBoxLanes); }

  // Makes the nodes, a level at a time.
  void grow(BoxChild all) {
    Buffer<BoxChild> parts(1, all);
    for (uint32_t level = 1; !parts.empty(); ++level) {
      BoxNode* added = nodes.extend(parts.size());
      call_.parallel_for(parts.size(), [&](size_t i, unsigned) { added[i] = divide(parts[i]); });
      const std::span made(added, parts.size());
      parts.clear();
      for (BoxNode& node : made) {
        call_.check();
        for (BoxChild& child : std::span(node.children, node.size)) {
          if (child.kind != BoxChild::Kind::kNode) continue;
          if (level == Boxes::kMostLevels) {
            child.kind = BoxChild::Kind::kLeaf;
            continue;
          }
          parts.push_back(child);
          child.first = nodes.size() + parts.size() - 1;
        }
      }
    }
  }

  // A child that needs dividing in turn has the kind kNode, and still its first position.
  BoxNode divide(BoxChild whole) {
    // Aiming at these sizes fills the lowest nodes, which are the most.
    size_t most_rows = leaf_rows_;
    while (most_rows * (kBoxLanes / 2) < whole.rows) most_rows *= kBoxLanes / 2;
    const auto part_of = [&](uint32_t first, uint32_t count) {
      return BoxChild{first, count,
                      count > leaf_rows_ ? BoxChild::Kind::kNode : BoxChild::Kind::kLeaf};
    };
    BoxNode node;
    if (whole.rows > 0) node.children[node.size++] = part_of(whole.first, whole.rows);
    for (;;) {
      std::array<uint32_t, kBoxLanes> large;
      std::array<uint32_t, kBoxLanes> lower_rows;
      uint32_t count = 0;
      for (uint32_t i = 0; i < node.size && node.size + count < kBoxLanes; ++i) {
        const BoxChild& child = node.children[i];
        if (child.kind == BoxChild::Kind::kNode && child.rows > most_rows) large[count++] = i;
      }
      if (count == 0) return node;
      const size_t grain = whole.rows > 32768 ? 1 : count;
      call_.parallel_ranges(count, grain, [&](size_t begin, size_t end, unsigned) {
        for (size_t i = begin; i < end; ++i) lower_rows[i] = split(node.children[large[i]]);
      });
      // From the back, so that the halves stay side by side and no earlier child moves.
      while (count-- > 0) {
        BoxChild* child = node.children + large[count];
        const uint32_t lower = lower_rows[count];
        if (lower == 0) {
          child->kind = BoxChild::Kind::kLeaf;
          continue;
        }
        std::copy_backward(child + 1, node.children + node.size, node.children + node.size + 1);
        ++node.size;
        child[1] = part_of(child->first + lower, child->rows - lower);
        child[0] = part_of(child->first, lower);
      }
    }
  }

  // Returns the size of the lower part, or 0 if all points are equal. Equal points stay together.
  uint32_t split(BoxChild part) {
    constexpr uint32_t kMostSamples = 63;
    const uint32_t samples = std::min(part.rows > 2048 ? kMostSamples : 15, part.rows);
    const uint32_t stride = part.rows / samples;
    uint32_t widest = 0;
    float widest_range = 0;
    float widest_low = 0;
    const auto find_widest = [&](uint32_t count, uint32_t step) {
      for (uint32_t number = 0; number < width_; ++number) {
        const float* values = column(number) + part.first;
        float low = values[0];
        float high = low;
        for (size_t i = 1; i < count; ++i) {
          if (i % 65536 == 0) call_.check();
          low = std::min(low, values[i * step]);
          high = std::max(high, values[i * step]);
        }
        if (high - low <= widest_range) continue;
        widest = number;
        widest_range = high - low;
        widest_low = low;
      }
      return widest_range > 0;
    };
    if (!find_widest(samples, stride) && !find_widest(part.rows, 1)) return 0;

    // The median is found by counting, which takes no branches.
    std::array<float, kMostSamples> sample;
    for (size_t i = 0; i < samples; ++i) sample[i] = column(widest)[part.first + i * stride];
    float median = widest_low;
    for (const float value : std::span(sample).first(samples)) {
      uint32_t below = 0;
      for (size_t i = 0; i < samples; ++i) below += sample[i] < value ? 1 : 0;
      median = std::max(median, below <= samples / 2 ? value : median);
    }
    return partition(part, widest,
                     median > widest_low ? median : std::nextafter(median, HUGE_VALF));
  }

  // Moves the points whose value in a column is below `pivot` to the front, and counts them.
  uint32_t partition(BoxChild part, uint32_t number, float pivot) {
    constexpr size_t kBlock = 256;
    const float* values = column(number);
    const size_t end = size_t{part.first} + part.rows;
    uint32_t lower = 0;
    for_each_chunk(call_, std::span(values + part.first, part.rows), [&](auto chunk) {
      for (const float value : chunk) lower += value < pivot ? 1 : 0;
    });

    // Each side lists the positions of its strays, a block at a time, and the two swap them.
    struct Strays {
      size_t next;
      size_t end;
      size_t used = 0;
      size_t count = 0;
    };
    std::array<std::array<uint32_t, kBlock>, 2> positions;
    const size_t middle = part.first + lower;
    std::array sides{Strays{part.first, middle}, Strays{middle, end}};
    for (size_t round = 1;; ++round) {
      if (round % 256 == 0) call_.check();
      for (size_t upper = 0; upper < 2; ++upper) {
        Strays& side = sides[upper];
        if (side.used < side.count) continue;
        if (side.next == side.end) return lower;
        size_t count = 0;
        const size_t last = std::min(side.end, side.next + kBlock);
        for (size_t i = side.next; i < last; ++i) {
          positions[upper][count] = i;
          count += (values[i] < pivot ? 1 : 0) == upper ? 1 : 0;
        }
        side = {last, side.end, 0, count};
      }
      const size_t pairs = std::min(sides[0].count - sides[0].used, sides[1].count - sides[1].used);
      const uint32_t* left = positions[0].data() + sides[0].used;
      const uint32_t* right = positions[1].data() + sides[1].used;
      const auto swap_in = [&](auto* array) {
        for (size_t i = 0; i < pairs; ++i) std::swap(array[left[i]], array[right[i]]);
      };
      for (uint32_t i = 0; i < width_; ++i) swap_in(column(i));
      swap_in(rows.data());
      for (Strays& side : sides) side.used += pairs;
    }
  }

  Call& call_;
  uint32_t width_;
  uint32_t leaf_rows_;
};

bool are_the_same(const Rows& table, RowNumber left, RowNumber right) {
  const Rows one = table.part(left, left + 1);
  const Rows other = table.part(right, right + 1);
  return std::memcmp(one.values, other.values, table.value_bytes()) == 0 &&
         std::equal(one.codes, one.codes + table.nominals, other.codes);
}

// The order of equal rows depends on their ids, which a caller may have replaced.
bool has_rows_of_input(const Problem& problem) {
  const auto* input = dynamic_cast<const FeatureTable*>(problem.input);
  if (input == nullptr) return false;
  const auto parts = [](const Rows& rows) {
    return std::tuple(rows.values, rows.ids, rows.outcomes, rows.count);
  };
  return parts(input->rows()) == parts(problem.table);
}

}  // namespace

bool BoxTree::can_serve(const Problem& problem) {
  const Form form = problem.space.form();
  return (form == Form::kSquares || form == Form::kAbsolute || form == Form::kLargest) &&
         problem.table.width > 0 && problem.table.width <= kMostColumns;
}

// A node stands for about 300 rows, and the list of nodes has room to grow.
size_t BoxTree::bytes_for(const Rows& table) { return table.count * (table.width + 2) * 6; }

std::shared_ptr<const BoxTree> BoxTree::of(Call& call, const Problem& problem) {
  const auto make = [&] { return std::make_shared<BoxTree>(call, problem.space, problem.table); };
  if (!has_rows_of_input(problem)) return make();
  return problem.input->derived().find_or_make<BoxTree>(call, problem.space.signature(), make);
}

bool BoxTree::is_kept(const Problem& problem) {
  return has_rows_of_input(problem) &&
         problem.input->derived().find<BoxTree>(problem.space.signature()) != nullptr;
}

Buffer<RowNumber> BoxTree::order_in_space(Call& call, const Quantizer& quantizer, const Rows& rows,
                                          std::span<const RowNumber> chosen) {
  const auto row_at = [&](size_t i) { return chosen[i]; };
  return Splitter(call, quantizer, rows, chosen.size(), row_at, 512).rows;
}

BoxTree::BoxTree(Call& call, const Space& space, const Rows& table)
    : plan_(call, space, table, Arithmetic::kDirect) {
  Splitter splitter(call, plan_.quantizer(), table, table.count, std::identity(), kBoxLanes);
  outliers_ = splitter.outliers;
  points_ = std::move(splitter.points);
  rows_ = std::move(splitter.rows);
  nodes_ = std::move(splitter.nodes);
  const size_t node_corners = size_t{table.width} * 2 * kBoxLanes;
  corners_.resize(nodes_.size() * node_corners);
  call.parallel_ranges(nodes_.size(), 16, [&](size_t begin, size_t end, unsigned) {
    std::fill_n(lows(begin, 0), (end - begin) * node_corners, 0.0F);
    for (size_t node = begin; node < end; ++node) {
      for (uint32_t lane = 0; lane < nodes_[node].size; ++lane) {
        if (nodes_[node].children[lane].kind == BoxChild::Kind::kNode) continue;
        fit_leaf(call, table, node, lane);
      }
    }
  });
  for (size_t node = nodes_.size(); node-- > 0;) {
    call.check();
    for (uint32_t lane = 0; lane < nodes_[node].size; ++lane) {
      if (nodes_[node].children[lane].kind == BoxChild::Kind::kNode) fit_parent(node, lane);
    }
  }
}

void BoxTree::fit_leaf(Call& call, const Rows& table, size_t node, uint32_t lane) {
  BoxChild& leaf = nodes_[node].children[lane];
  const Boxes own = boxes();
  for (uint32_t column = 0; column < own.width; ++column) {
    float low = HUGE_VALF;
    float high = -HUGE_VALF;
    for_each_chunk(call, std::span(own.column(column) + leaf.first, leaf.rows), [&](auto chunk) {
      for (const float value : chunk) {
        low = std::min(low, value);
        high = std::max(high, value);
      }
    });
    lows(node, column)[lane] = low;
    lows(node, column)[kBoxLanes + lane] = high;
  }
  if (leaf.rows <= kBoxLanes) return;
  const std::span rows(&rows_[leaf.first], leaf.rows);
  for (const RowNumber row : rows) {
    call.check();
    if (!are_the_same(table, row, rows[0])) return;
  }
  leaf.kind = BoxChild::Kind::kEqualRows;
  sort_any(call, rows,
           [&](RowNumber left, RowNumber right) { return table.wins_tie(left, right); });
}

void BoxTree::fit_parent(size_t node, uint32_t lane) {
  const size_t child = nodes_[node].children[lane].first;
  const size_t size = nodes_[child].size;
  for (uint32_t column = 0; column < plan_.quantizer().numbers; ++column) {
    const float* inner = lows(child, column);
    lows(node, column)[lane] = std::ranges::min(std::span(inner, size));
    lows(node, column)[kBoxLanes + lane] = std::ranges::max(std::span(inner + kBoxLanes, size));
  }
}

Quantizer BoxTree::quantizer_for(const Space& space) const {
  Quantizer quantizer = plan_.quantizer();
  quantizer.transform = transform_of(space);
  return quantizer;
}

Boxes BoxTree::boxes() const {
  return {nodes_.data(), corners_.data(),           points_.data(), rows_.data(),
          rows_.size(),  plan_.quantizer().numbers, outliers_};
}

}  // namespace pgp::match
