// A batch of episodes to count, as prefixes and the events that extend each.
#pragma once

#include <span>

#include "core/episodes/counting.h"
#include "core/memory/buffer.h"

namespace pgp::episodes {

class Candidates {
 public:
  // So many candidates are enough to fill a GPU, and few enough for a search to notice soon that it
  // has exploded.
  static constexpr size_t kBatchSize = 1 << 19;

  struct Group {
    uint32_t prefix_begin;  // in prefix_codes()
    uint32_t prefix_size;
    uint32_t first;  // its candidates are [first, last)
    uint32_t last;
    Row prefix_count;  // for estimates; kNoRow if unknown
  };

  // The groups [first, last), whose prefixes agree in their first `depth` events. Since the groups
  // are sorted, these ranges form a trie.
  struct Node {
    uint32_t first;
    uint32_t last;
    uint32_t depth;
  };

  // Adds `events` extended by each of `more`. Episodes must come in order of prefix, then last
  // event. The events may be marked as in counting.h.
  void add(std::span<const Code> events, std::span<const Code> more, Row prefix_count = kNoRow);
  // For candidates of one size: those with this count or more are the prefixes of later batches, so
  // a processor may keep their occurrences. The count is 0 if that is not known.
  void set_grows_from(uint64_t count) { grows_from_ = count; }
  uint64_t grows_from() const { return grows_from_; }
  void clear();
  // A copy of the candidates [first, last).
  Candidates part(size_t first, size_t last) const;

  size_t size() const { return extensions_.size(); }
  bool empty() const { return extensions_.empty(); }
  bool full() const { return size() >= kBatchSize || prefix_codes_.size() >= 8 * kBatchSize; }
  size_t longest() const { return longest_; }
  bool has_joins() const { return has_joins_; }
  // Whether the episodes are long and share so little that each is best counted on its own.
  bool are_long_and_apart() const { return longest_ > 16 && trie_nodes_ > 2 * size(); }

  std::span<const Group> groups() const { return groups_; }
  size_t group_of(size_t candidate) const;
  std::span<const Code> prefix_codes() const { return prefix_codes_; }
  std::span<const Code> prefix(const Group& group) const {
    return {prefix_codes_.data() + group.prefix_begin, group.prefix_size};
  }
  // Each candidate's last event.
  std::span<const Code> extensions() const { return extensions_; }
  std::span<const Code> extensions(const Group& group) const {
    return {extensions_.data() + group.first, group.last - group.first};
  }

  Node root() const { return {0, static_cast<uint32_t>(groups_.size()), 0}; }
  // The group whose prefix is just the node's events, or null.
  const Group* own_group(const Node& node) const {
    const bool has_one = node.first < node.last && groups_[node.first].prefix_size == node.depth;
    return has_one ? &groups_[node.first] : nullptr;
  }
  // Calls visit(event, child) in order of event.
  template <class Visit>
  void for_each_child(const Node& node, const Visit& visit) const {
    for (uint32_t first = node.first + (own_group(node) ? 1 : 0); first < node.last;) {
      const uint32_t last = end_of_child(node, first);
      visit(prefix(groups_[first])[node.depth], Node{first, last, node.depth + 1});
      first = last;
    }
  }

 private:
  uint32_t end_of_child(const Node& node, uint32_t first) const;

  Buffer<Group> groups_;
  Buffer<Code> prefix_codes_;
  Buffer<Code> extensions_;
  size_t longest_ = 0;
  size_t trie_nodes_ = 0;
  bool has_joins_ = false;
  uint64_t grows_from_ = 0;
};

// How many of the sorted `extensions` begin a step. The rest join one.
inline size_t count_later(std::span<const Code> extensions) {
  return std::ranges::lower_bound(extensions, kJoins) - extensions.begin();
}

inline bool has_event(std::span<const Code> pattern, Code event) {
  return std::ranges::find(pattern, event, event_of) != pattern.end();
}

// Sets `part` to the pattern without the item at `position`.
void leave_out(std::span<const Code> pattern, size_t position, Buffer<Code>& part);

}  // namespace pgp::episodes
