#include "core/itemsets/depth_first.h"

#include <algorithm>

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
  root.extensions.clear();
  root.extensions.append(extensions);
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
  node.own_baskets.clear();
  Word* own = node.own_baskets.extend(node.bitmaps->stride());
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
  child.extensions.clear();
  Extension* out = child.extensions.extend(behind.size() + ahead.size());
  for (const Extension extension : behind) *out++ = {extension.row, 0};
  for (const Extension extension : ahead) *out++ = {extension.row, 0};
  count(child, child.extensions);

  const Branching left = visitor_.visit(child_count, child.extensions, behind.size(), items);
  if (left.ahead == 0) return false;
  child.extensions.resize(left.size());
  open(child, child_count, left.behind);
  return true;
}

}  // namespace pgp::itemsets
