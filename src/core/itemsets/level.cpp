#include "core/itemsets/search_tree.h"

#include <algorithm>
#include <vector>

namespace pgp::itemsets {
namespace {

size_t grain_for(const Call& call, size_t nodes) {
  return std::clamp<size_t>(nodes / (8 * call.threads()), 16, 1024);
}

}  // namespace

Level::Level(const Context& context, const Root& root, Visitors& visitors,
             std::shared_ptr<const Bitmaps> bitmaps)
    : context_(context), root_(root), visitors_(visitors), bitmaps_(std::move(bitmaps)) {
  batch_.candidates.append(root.extensions);
  batch_.end_prefix();
  const Branching branching{0, static_cast<uint32_t>(root.extensions.size())};
  nodes_.push_back({static_cast<uint32_t>(root.baskets.size()), branching, 0, 0, 0, 0});
}

Level::Level(const Level& parent, size_t depth)
    : context_(parent.context_),
      root_(parent.root_),
      visitors_(parent.visitors_),
      bitmaps_(parent.bitmaps_),
      depth_(depth) {}

std::span<const Extension> Level::extensions_of(size_t node) const {
  return {batch_.candidates.data() + batch_.candidate_starts[node], nodes_[node].branching.size()};
}

NodeSize Level::size_of(size_t node) const {
  return {root_.chosen.size() + batch_.prefix(node).size(),
          root_.implied.size() + nodes_[node].inherited + nodes_[node].gained};
}

uint32_t Level::count_of(const Child& child) const {
  const uint32_t whole = nodes_[child.parent].whole_count;
  return whole != 0 ? whole : extensions_of(child.parent)[child.first].count;
}

void Level::move_to(Visitor& visitor, size_t node) const {
  const Node& own = nodes_[node];
  visitor.rewind({});
  for (const Code item : root_.chosen) visitor.choose(item);
  for (const uint32_t row : batch_.prefix(node)) visitor.choose(bitmaps_->items()[row]);
  visitor.imply(root_.implied);
  visitor.imply({inherited_.data() + own.inherited_start, own.inherited});
  if (own.gained > 0) visitor.imply({&gained_[batch_.candidate_starts[node]], own.gained});
}

Level::Outlook Level::outlook() const {
  const double blocks = bitmaps_->blocks();
  const double cached_block = context_.kernels.block_seconds;
  const auto row_seconds = [&](double rows, double row_blocks) {
    const bool in_cache = rows * row_blocks * kBlockWords * sizeof(Word) <= kMiB;
    return row_blocks * (in_cache ? cached_block : std::max(cached_block, costs::kMemoryBlock));
  };
  Outlook outlook;
  for (size_t node = 0; node < nodes_.size(); ++node) {
    const auto [behind, ahead] = nodes_[node].branching;
    if (ahead == 0) continue;
    const double rows = behind + ahead;
    const double candidates = ahead * (rows - 1) / (visitors_.goal().looks_behind() ? 1 : 2);
    ++outlook.parents;
    outlook.children.prefixes += ahead;
    outlook.children.candidates += candidates;
    outlook.largest_share = std::max(outlook.largest_share, candidates);

    double setup = depth_ * row_seconds(bitmaps_->rows(), blocks);
    double row = row_seconds(rows, blocks);
    if (pays_to_compress(bitmaps_->baskets(), nodes_[node].count, ahead)) {
      setup += rows * bitmaps_->words() * costs::kCompressWord;
      row = row_seconds(rows, costs::blocks_of(nodes_[node].count));
    }
    outlook.depth_first_seconds +=
        setup * costs::kSetupShare + (candidates + ahead) * (row + costs::kCandidate);

    outlook.compressing.rows += depth_ + rows;
    outlook.compressing.bytes += compressed_bytes(node);
    outlook.compressed_seconds +=
        (candidates + ahead) *
        (row_seconds(rows, costs::blocks_of(nodes_[node].count)) + costs::kCandidate);
  }
  outlook.largest_share /= std::max(outlook.children.candidates, 1.0);
  return outlook;
}

std::unique_ptr<Level> Level::next_children(size_t batch_limit) {
  std::unique_ptr<Level> level(new Level(*this, depth_ + 1));
  Batch& batch = level->batch_;
  const Visitor& judge = visitors_[0];
  Buffer<Child> children;
  Buffer<Child> leaves;
  uint32_t rows = 0;
  uint32_t candidates = 0;
  size_t implied = 0;
  while (has_more_children() && implied + rows + candidates + leaves.size() < batch_limit) {
    const Node& parent = nodes_[next_parent_];
    const auto [behind, ahead] = parent.branching;
    if (next_child_ == ahead) {
      next_child_ = 0;
      if (++next_parent_ % 4096 == 0) context_.call.check();
      continue;
    }
    const uint32_t first = behind + next_child_;
    next_child_ = parent.whole_count != 0 ? ahead : next_child_ + 1;
    const Child child{static_cast<uint32_t>(next_parent_), first, behind + next_child_};
    NodeSize size = size_of(child.parent);
    size.chosen += child.end - first;
    const Branching branching{judge.goal().looks_behind() ? first : 0, ahead - next_child_};
    if (!judge.wants(size, count_of(child), branching.ahead)) continue;
    if (!judge.needs_counts(size, branching.size())) {
      leaves.push_back(child);
      continue;
    }
    children.push_back(child);
    const uint32_t inherited = parent.inherited + parent.gained;
    level->nodes_.push_back({count_of(child), branching, 0, implied, inherited, 0});
    implied += inherited;
    batch.prefix_starts.push_back(rows += size.chosen - root_.chosen.size());
    batch.candidate_starts.push_back(candidates += branching.size());
  }
  level->inherited_.resize(implied);
  batch.prefix_rows.resize(rows);
  batch.candidates.resize(candidates);
  touch_on_threads(context_.call, std::span(batch.candidates));
  context_.call.set_progress(static_cast<double>(next_parent_) / nodes_.size());

  context_.call.parallel_ranges(children.size(), grain_for(context_.call, children.size()),
                                [&](size_t begin, size_t end, unsigned) {
                                  for (size_t index = begin; index < end; ++index)
                                    fill(*level, index, children[index]);
                                });
  visit_leaves(leaves);
  return level;
}

void Level::fill(Level& level, size_t index, const Child& child) const {
  const std::span<const Extension> extensions = extensions_of(child.parent);
  uint32_t* row = &level.batch_.prefix_rows[level.batch_.prefix_starts[index]];
  for (const uint32_t own : batch_.prefix(child.parent)) *row++ = own;
  for (size_t i = child.first; i < child.end; ++i) *row++ = extensions[i].row;

  const Node& node = level.nodes_[index];
  Extension* candidate = level.batch_.candidates_of(index).data();
  for (const Extension own : extensions.first(node.branching.behind)) *candidate++ = {own.row, 0};
  for (const Extension own : extensions.subspan(child.end)) *candidate++ = {own.row, 0};

  const Node& parent = nodes_[child.parent];
  Code* implied = level.inherited_.data() + node.inherited_start;
  implied = std::copy_n(inherited_.data() + parent.inherited_start, parent.inherited, implied);
  std::copy_n(gained_.data() + batch_.candidate_starts[child.parent], parent.gained, implied);
}

void Level::visit_leaves(std::span<const Child> leaves) {
  const auto visit_range = [&](size_t begin, size_t end, unsigned thread) {
    Visitor& visitor = visitors_[thread];
    for (const Child& leaf : leaves.subspan(begin, end - begin)) {
      move_to(visitor, leaf.parent);
      for (size_t i = leaf.first; i < leaf.end; ++i) {
        visitor.choose(bitmaps_->items()[extensions_of(leaf.parent)[i].row]);
      }
      visitor.visit_leaf(count_of(leaf));
    }
  };
  context_.call.parallel_ranges(leaves.size(), grain_for(context_.call, leaves.size()),
                                visit_range);
}

std::unique_ptr<Level> Level::children_from(std::span<const Pair> pairs) {
  const std::span<const Extension> items = root_.extensions;
  const bool looks_behind = visitors_.goal().looks_behind();
  const auto for_each_pair = [&](const auto& action) {
    for (size_t i = 0; i < pairs.size(); ++i) {
      if (i % 65536 == 0) context_.call.check();
      action(pairs[i]);
    }
  };
  Buffer<Branching> sizes(items.size(), {});
  for_each_pair([&](const Pair& pair) {
    ++sizes[pair.first].ahead;
    if (looks_behind) ++sizes[pair.second].behind;
  });

  std::unique_ptr<Level> level(new Level(*this, 1));
  Batch& batch = level->batch_;
  Buffer<Branching> positions;
  for (size_t i = 0; i < items.size(); ++i) {
    const uint32_t start = batch.candidates.size();
    positions.push_back({start, start + sizes[i].behind});
    level->nodes_.push_back({items[i].count, sizes[i], 0, 0, 0, 0});
    batch.prefix_rows.push_back(items[i].row);
    batch.candidates.extend(sizes[i].size());
    batch.end_prefix();
  }
  for_each_pair([&](const Pair& pair) {
    batch.candidates[positions[pair.first].ahead++] = {items[pair.second].row, pair.count};
    if (!looks_behind) return;
    batch.candidates[positions[pair.second].behind++] = {items[pair.first].row, pair.count};
  });
  next_parent_ = nodes_.size();
  return level;
}

void Level::count(Processor& processor) {
  if (nodes_.empty()) return;
  if (auto narrowed = narrow(context_, *bitmaps_, batch_, processor.location())) {
    bitmaps_ = std::move(narrowed);
  }
  processor.count(*bitmaps_, batch_);
}

void Level::visit(Processor& processor) {
  gained_.resize(batch_.candidates.size());
  const auto visit_range = [&](size_t begin, size_t end, unsigned thread) {
    Visitor& visitor = visitors_[thread];
    for (size_t index = begin; index < end; ++index) {
      Node& node = nodes_[index];
      move_to(visitor, index);
      const size_t inherited = visitor.size().implied;
      node.branching = visitor.visit(node.count, batch_.candidates_of(index), node.branching.behind,
                                     bitmaps_->items().data());
      const std::span<const Code> gained = visitor.implied().subspan(inherited);
      node.gained = gained.size();
      std::ranges::copy(gained, gained_.data() + batch_.candidate_starts[index]);
    }
  };
  context_.call.parallel_ranges(nodes_.size(), grain_for(context_.call, nodes_.size()),
                                visit_range);
  if (visitors_.goal().kind == Kind::kMaximal) count_wholes(processor);
}

// If a node is frequent with all its extensions ahead, no other set below it can be maximal.
void Level::count_wholes(Processor& processor) {
  const size_t limit = context_.batch_limit(processor);
  for (size_t node = 0; node < nodes_.size();) {
    Batch wholes;
    Buffer<uint32_t> owners;
    for (; node < nodes_.size() && wholes.weight() < limit; ++node) {
      if (nodes_[node].branching.ahead < 2) continue;
      const auto ahead = extensions_of(node).subspan(nodes_[node].branching.behind);
      wholes.prefix_rows.append(batch_.prefix(node));
      for (const Extension own : ahead.subspan(1)) wholes.prefix_rows.push_back(own.row);
      wholes.candidates.push_back({ahead[0].row, 0});
      wholes.end_prefix();
      owners.push_back(node);
    }
    if (!owners.empty()) processor.count(*bitmaps_, wholes);
    for (size_t i = 0; i < owners.size(); ++i) {
      const uint32_t count = wholes.candidates[i].count;
      if (count >= visitors_.goal().frequent) nodes_[owners[i]].whole_count = count;
    }
  }
}

size_t Level::compressed_bytes(size_t node) const {
  return Bitmaps::bytes_for(nodes_[node].branching.size(), nodes_[node].count);
}

// The largest subtrees go first so that the threads end together, unless there is a threshold to
// raise.
Buffer<uint32_t> Level::parents_in_order() const {
  Buffer<uint32_t> parents;
  for (size_t node = 0; node < nodes_.size(); ++node) {
    if (nodes_[node].branching.ahead > 0) parents.push_back(node);
  }
  const bool by_count = visitors_.goal().top_k.has_value();
  radix_sort(context_.call, parents, by_count ? 32 : 8, [&](uint32_t node) {
    return ~(by_count ? nodes_[node].count : std::min(nodes_[node].branching.ahead, 255U));
  });
  return parents;
}

void Level::finish_depth_first(Processor& processor) {
  Call& call = context_.call;
  const Buffer<uint32_t> parents = parents_in_order();
  const size_t available = call.available_for(workspace::kGatheredBitmaps);
  const size_t limit = context_.batch_limit(processor);
  std::vector<std::unique_ptr<DepthFirstSearch>> searches(call.threads());
  for (size_t first = 0, end = 0; first < parents.size(); first = end) {
    Batch batch;
    Buffer<uint32_t> counts;
    Buffer<size_t> starts(1, 0);  // in words
    for (; processor.location() == Location::kGpu && end < parents.size(); ++end) {
      const size_t node = parents[end];
      const size_t bytes = starts.back() * sizeof(Word) + compressed_bytes(node);
      if (bytes > available || batch.weight() >= limit) break;
      batch.prefix_rows.append(batch_.prefix(node));
      batch.candidates.append(extensions_of(node));
      batch.end_prefix();
      counts.push_back(nodes_[node].count);
      starts.push_back(bytes / sizeof(Word));
    }
    const auto words = counts.empty() ? std::nullopt : processor.compress(*bitmaps_, batch, counts);
    if (!words) end = parents.size();

    call.parallel_for(end - first, [&](size_t task, unsigned thread) {
      auto& search = searches[thread];
      if (!search) search = std::make_unique<DepthFirstSearch>(context_, visitors_[thread]);
      const size_t node = parents[first + task];
      const uint32_t count = nodes_[node].count;
      const size_t behind = nodes_[node].branching.behind;
      move_to(visitors_[thread], node);
      if (words) {
        search->run_compressed(*bitmaps_, &(*words)[starts[task]], count, extensions_of(node),
                               behind);
      } else {
        search->run(*bitmaps_, batch_.prefix(node), count, extensions_of(node), behind);
      }
      if (thread == 0) call.set_progress(static_cast<double>(first + task) / parents.size());
    });
  }
  call.add_slices(1);
  next_parent_ = nodes_.size();
}

}  // namespace pgp::itemsets
