#include "core/episodes/candidates.h"

#include <algorithm>

#include "core/base/bisect.h"

namespace pgp::episodes {

void Candidates::add(std::span<const Code> events, std::span<const Code> more, Row prefix_count) {
  if (more.empty()) return;
  const auto before = groups_.empty() ? std::span<const Code>() : prefix(groups_.back());
  const size_t shared = std::ranges::mismatch(events, before).in1 - events.begin();
  if (groups_.empty() || shared < events.size() || shared < before.size()) {
    groups_.push_back({static_cast<uint32_t>(prefix_codes_.size()),
                       static_cast<uint32_t>(events.size()), static_cast<uint32_t>(size()), 0,
                       prefix_count});
    prefix_codes_.append(events);
    longest_ = std::max(longest_, events.size() + 1);
    trie_nodes_ += events.size() - shared;
    has_joins_ = has_joins_ || std::ranges::any_of(events.subspan(shared), joins);
  }
  has_joins_ = has_joins_ || joins(more.back());
  extensions_.append(more);
  groups_.back().last = size();
}

void Candidates::clear() {
  groups_.clear();
  prefix_codes_.clear();
  extensions_.clear();
  longest_ = 0;
  trie_nodes_ = 0;
  has_joins_ = false;
}

Candidates Candidates::part(size_t first, size_t last) const {
  Candidates copy;
  copy.grows_from_ = grows_from_;
  for (size_t index = group_of(first); first < last; ++index) {
    const Group& group = groups_[index];
    const size_t end = std::min<size_t>(group.last, last);
    copy.add(prefix(group), extensions().subspan(first, end - first), group.prefix_count);
    first = end;
  }
  return copy;
}

size_t Candidates::group_of(size_t candidate) const {
  return bisect<Row>(0, groups_.size(), [&](Row index) { return groups_[index].last > candidate; });
}

uint32_t Candidates::end_of_child(const Node& node, uint32_t first) const {
  const auto code_of = [&](uint32_t index) { return prefix(groups_[index])[node.depth]; };
  return gallop(first + 1, node.last, [&](Row index) { return code_of(index) > code_of(first); });
}

void leave_out(std::span<const Code> pattern, size_t position, Buffer<Code>& part) {
  part.clear();
  part.append(pattern.first(position));
  part.append(pattern.subspan(position + 1));
  if (!joins(pattern[position]) && position < part.size())
    part[position] = event_of(part[position]);
}

}  // namespace pgp::episodes
