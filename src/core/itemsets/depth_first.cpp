#include <algorithm>
#include <array>
#include <vector>

#include "core/itemsets/search_tree.h"

namespace pgp::itemsets {

bool pays_to_compress(size_t baskets, size_t count, size_t ahead) {
  if (baskets <= 4 * kBlockBits) return false;
  return (ahead >= 5 && 4 * count <= baskets) || (ahead >= 12 && 2 * count <= baskets);
}

void DepthFirstSearch::run(const Bitmaps& bitmaps, std::span<const uint32_t> prefix, uint32_t count,
                           std::span<const Extension> extensions, size_t behind) {
  Node& root = node_at(0);
  root.bitmaps = &bitmaps;
  root.baskets = nullptr;
  for (const uint32_t row : prefix) restrict_to(root, row);
  root.extensions.assign(extensions);
  open(root, count, behind);
  search_from_root();
}

void DepthFirstSearch::run_compressed(const Bitmaps& bitmaps, const Word* words, uint32_t count,
                                      std::span<const Extension> extensions, size_t behind) {
  Node& root = node_at(0);
  Bitmaps& own = root.own_bitmaps;
  own.reset(extensions.size(), count);
  std::copy_n(words, own.rows() * own.stride(), own.row(0));
  root.extensions.clear();
  for (uint32_t row = 0; row < own.rows(); ++row) {
    own.items()[row] = bitmaps.items()[extensions[row].row];
    root.extensions.push_back({row, extensions[row].count});
  }
  root.bitmaps = &own;
  root.baskets = nullptr;
  open(root, count, behind);
  search_from_root();
}

void DepthFirstSearch::search_from_root() {
  for (size_t depth = 1; depth > 0;) {
    Node& parent = *path_[depth - 1];
    if (parent.next == parent.behind) {
      --depth;
    } else if (visit_next_child(parent, node_at(depth))) {
      ++depth;
    }
  }
}

DepthFirstSearch::Node& DepthFirstSearch::node_at(size_t depth) {
  if (depth == path_.size()) path_.push_back(std::make_unique<Node>());
  return *path_[depth];
}

void DepthFirstSearch::restrict_to(Node& node, uint32_t row) {
  const Word* bits = node.bitmaps->row(row);
  if (node.baskets == nullptr) {
    node.baskets = bits;
    return;
  }
  call_.check();
  Word* own = node.own_baskets.reuse_for(node.bitmaps->stride());
  kernels_.intersect(own, node.baskets, bits, node.bitmaps->words());
  node.baskets = own;
}

void DepthFirstSearch::count(const Node& node, std::span<Extension> extensions) {
  constexpr size_t kWordsBetweenChecks = size_t{1} << 22;
  const Bitmaps& bitmaps = *node.bitmaps;
  while (!extensions.empty()) {
    size_t taken = extensions.size();
    if (taken * bitmaps.words() > kWordsBetweenChecks) {
      call_.check();
      taken = ceil_div(kWordsBetweenChecks, bitmaps.words());
    }
    kernels_.count(node.baskets, bitmaps.row(0), bitmaps.stride(), bitmaps.words(),
                   extensions.first(taken));
    extensions = extensions.subspan(taken);
  }
}

void DepthFirstSearch::open(Node& node, uint32_t count, size_t behind) {
  node.size = visitor_.size();
  node.behind = behind;
  node.next = node.extensions.size();
  const size_t ahead = node.next - behind;
  node.whole_count = visitor_.goal().kind == Kind::kMaximal && ahead > 1 ? count_whole(node) : 0;
  if (node.whole_count == 0 && pays_to_compress(node.bitmaps->baskets(), count, ahead)) {
    compress(node, count);
  }
}

void DepthFirstSearch::compress(Node& node, uint32_t count) {
  const size_t bytes = Bitmaps::bytes_for(node.extensions.size(), count);
  if (bytes > std::max(64 * kKiB, node.own_bitmaps.host_bytes()) &&
      bytes > call_.available_for(workspace::kProjectedBitmaps) / call_.threads()) {
    return;
  }
  const Bitmaps& from = *node.bitmaps;
  Bitmaps& to = node.own_bitmaps;
  to.reset(node.extensions.size(), count);
  for (uint32_t row = 0; row < to.rows(); ++row) {
    call_.check();
    const uint32_t old_row = std::exchange(node.extensions[row].row, row);
    to.items()[row] = from.items()[old_row];
    kernels_.compress({to.row(row), to.stride()}, from.row(old_row), node.baskets, from.words());
  }
  node.bitmaps = &to;
  node.baskets = nullptr;
}

// The count of the node with all extensions ahead, or 0 if that is not frequent. If it is, no other
// set below the node can be maximal (Bayardo, 1998).
uint32_t DepthFirstSearch::count_whole(const Node& node) {
  scratch_.bitmaps = node.bitmaps;
  scratch_.baskets = node.baskets;
  Extension last{};
  for (size_t i = node.behind + 1; i < node.extensions.size(); ++i) {
    restrict_to(scratch_, node.extensions[i - 1].row);
    last = {node.extensions[i].row, 0};
    count(scratch_, {&last, 1});
    if (last.count < visitor_.goal().frequent) return 0;
  }
  return last.count;
}

// Returns whether the child has children in turn. The most frequent child goes first, which raises
// the threshold of top_k soonest.
bool DepthFirstSearch::visit_next_child(Node& parent, Node& child) {
  const std::span<const Extension> all = parent.extensions;
  const size_t end = parent.next;
  parent.next = parent.whole_count != 0 ? parent.behind : end - 1;
  const auto behind = all.first(visitor_.goal().looks_behind() ? parent.next : 0);
  const auto taken = all.subspan(parent.next, end - parent.next);
  const auto ahead = all.subspan(end);
  const uint32_t child_count = parent.whole_count != 0 ? parent.whole_count : taken[0].count;
  const NodeSize size{parent.size.chosen + taken.size(), parent.size.implied};
  if (!visitor_.wants(size, child_count, ahead.size())) return false;

  const Code* items = parent.bitmaps->items().data();
  visitor_.rewind(parent.size);
  for (const Extension extension : taken) visitor_.choose(items[extension.row]);
  if (!visitor_.needs_counts(size, behind.size() + ahead.size())) {
    visitor_.visit_leaf(child_count);
    return false;
  }

  child.bitmaps = parent.bitmaps;
  child.baskets = parent.baskets;
  for (const Extension extension : taken) restrict_to(child, extension.row);
  Extension* out = child.extensions.reuse_for(behind.size() + ahead.size());
  for (const Extension extension : behind) *out++ = {extension.row, 0};
  for (const Extension extension : ahead) *out++ = {extension.row, 0};
  count(child, child.extensions);

  const Branching left = visitor_.visit(child_count, child.extensions, behind.size(), items);
  if (left.ahead == 0) return false;
  child.extensions.resize(left.size());
  open(child, child_count, left.behind);
  return true;
}

namespace {

// Bounds the recursion. Deeper nodes use bitmaps, whatever their density.
constexpr size_t kMaxDepth = 16;

// The baskets of a node. An item is numbered by its position among the node's extensions.
struct Projection {
  Buffer<Code> items;
  Lists baskets;
  Lists tids;  // for each item, the baskets that hold it
};

// One thread's part of the search.
class Projector : Immovable {
 public:
  Projector(const Context& context, Visitor& visitor, size_t items)
      : context_(context),
        visitor_(visitor),
        depth_first_(context, visitor),
        slots_(filled_buffer<uint32_t>(context.call, items, 0)),
        touched_(items + 1) {}

  // Searches the child that takes `item`, where the visitor is at the node of `parent`.
  void search_child(const Projection& parent, uint32_t item, size_t depth) {
    const std::span<const uint32_t> tids = parent.tids[item];
    const size_t ahead = parent.items.size() - 1 - item;
    const NodeSize size{visitor_.size().chosen + 1, visitor_.size().implied};
    if (!visitor_.wants(size, tids.size(), ahead)) return;
    visitor_.choose(parent.items[item]);
    if (!visitor_.needs_counts(size, ahead + (visitor_.goal().looks_behind() ? item : 0))) {
      return visitor_.visit_leaf(tids.size());
    }

    const size_t behind = count_extensions(parent, item);
    const Branching left = visitor_.visit(tids.size(), extensions_, behind, parent.items.data());
    if (left.ahead == 0) return;
    extensions_.resize(left.size());
    if (depth == kMaxDepth || is_dense(tids.size(), depth)) {
      project_to_bitmaps(parent, tids);
      return depth_first_.run(bitmaps_, {}, tids.size(), extensions_, left.behind);
    }
    Projection& own = path_[depth];
    project_to_lists(parent, tids, own);
    const NodeSize own_size = visitor_.size();
    for (size_t next = left.size(); next-- > left.behind;) {
      visitor_.rewind(own_size);
      search_child(own, next, depth + 1);
    }
  }

 private:
  // Fills `extensions_`, and returns how many are behind.
  size_t count_extensions(const Projection& parent, uint32_t item) {
    uint32_t* const tallies = slots_.data();
    uint32_t* end = touched_.data();
    for_each_basket(context_.call, parent.baskets, parent.tids[item], [&](size_t, auto basket) {
      for (const uint32_t other : basket) {
        *end = other;
        end += tallies[other]++ == 0 ? 1 : 0;
      }
    });
    const std::span touched(touched_.data(), end);
    Extension* const first = extensions_.reuse_for(touched.size());
    Extension* out = first;
    const uint32_t frequent = visitor_.goal().frequent;
    if (visitor_.goal().looks_behind()) {
      for (const uint32_t other : touched) {
        *out = {other, tallies[other]};
        out += static_cast<int>(other < item) & static_cast<int>(out->count >= frequent);
      }
    }
    const size_t behind = out - first;
    for (const uint32_t other : touched) {
      *out = {other, std::exchange(tallies[other], 0)};
      out += static_cast<int>(other > item) & static_cast<int>(out->count >= frequent);
    }
    extensions_.resize(out - first);
    return behind;
  }

  bool is_dense(size_t baskets, size_t depth) const {
    if (context_.overrides.strategy == Overrides::Strategy::kProjection && depth < 2) return false;
    double occurrences = 0;
    for (const Extension extension : extensions_) occurrences += extension.count;
    return costs::of_bitmap_pairs(context_.kernels, extensions_.size(), baskets) <
           costs::of_list_pairs(occurrences, baskets);
  }

  // Runs `action` while `slots_` holds one more than the position of each extension's item.
  template <class Action>
  void with_positions(const Projection& parent, Code* items, const Action& action) {
    for (uint32_t i = 0; i < extensions_.size(); ++i) {
      slots_[extensions_[i].row] = i + 1;
      items[i] = parent.items[extensions_[i].row];
    }
    action(slots_.data());
    for (uint32_t i = 0; i < extensions_.size(); ++i) {
      slots_[std::exchange(extensions_[i].row, i)] = 0;
    }
  }

  void project_to_bitmaps(const Projection& parent, std::span<const uint32_t> tids) {
    // Row 0 takes the bits of all other items, which saves a branch.
    bitmaps_.reset(extensions_.size() + 1, tids.size());
    bitmaps_.clear_bits(context_.call);
    const size_t stride = bitmaps_.stride();
    with_positions(parent, &bitmaps_.items()[1], [&](const uint32_t* rows) {
      for_each_basket(context_.call, parent.baskets, tids, [&](size_t index, auto basket) {
        Word* column = bitmaps_.row(0) + index / kWordBits;
        const Word bit = Word{1} << (index % kWordBits);
        for (const uint32_t item : basket) column[rows[item] * stride] |= bit;
      });
    });
    for (Extension& extension : extensions_) ++extension.row;
  }

  void project_to_lists(const Projection& parent, std::span<const uint32_t> tids, Projection& own) {
    size_t total = 0;
    for (const Extension extension : extensions_) total += extension.count;
    own.items.clear();
    own.baskets.values.clear();
    own.baskets.starts.resize(1);
    uint32_t* const first = own.baskets.values.extend(total + 1);
    with_positions(parent, own.items.extend(extensions_.size()), [&](const uint32_t* positions) {
      uint32_t* out = first;
      for_each_basket(context_.call, parent.baskets, tids, [&](size_t, auto basket) {
        for (const uint32_t item : basket) {
          *out = positions[item] - 1;
          out += *out != kNoCode ? 1 : 0;
        }
        const size_t end = out - first;
        if (end != own.baskets.starts.back()) own.baskets.starts.push_back(end);
      });
    });
    own.baskets.values.pop_back();
    list_tids(context_.call, own.baskets, own.items.size(), own.tids);
  }

  const Context& context_;
  Visitor& visitor_;
  DepthFirstSearch depth_first_;
  Buffer<uint32_t> slots_;  // a number for each item, all zeros between uses
  Buffer<uint32_t> touched_;
  Buffer<Extension> extensions_;
  Bitmaps bitmaps_;
  std::array<Projection, kMaxDepth> path_;
};

Projection project_root(Call& call, const Root& root) {
  Projection projection;
  Buffer<Code> positions = filled_buffer(call, root.baskets.item_count(), kNoCode);
  for (const Extension extension : root.extensions) {
    call.check();
    positions[root.items[extension.row]] = projection.items.size();
    projection.items.push_back(root.items[extension.row]);
  }
  projection.baskets = map_values(call, root.baskets.lists(), positions);
  list_tids(call, projection.baskets, projection.items.size(), projection.tids);
  return projection;
}

}  // namespace

void search_by_projection(const Context& context, const Root& root, Visitors& visitors) {
  Call& call = context.call;
  call.begin_phase("searching depth-first");
  const Projection projection = project_root(call, root);
  const size_t items = projection.items.size();
  std::vector<std::unique_ptr<Projector>> projectors(call.threads());
  call.parallel_for(items, [&](size_t task, unsigned thread) {
    Visitor& visitor = visitors[thread];
    if (!projectors[thread]) {
      projectors[thread] = std::make_unique<Projector>(context, visitor, items);
    }
    visitor.rewind({});
    for (const Code item : root.chosen) visitor.choose(item);
    visitor.imply(root.implied);
    // Frequent items are the long tasks, and raise the threshold of top_k.
    projectors[thread]->search_child(projection, items - 1 - task, 0);
    if (thread == 0) call.set_progress(static_cast<double>(task) / items);
  });
  call.add_slices(1);
}

}  // namespace pgp::itemsets
