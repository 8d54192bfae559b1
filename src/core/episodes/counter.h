// Counting a batch of candidates: what a processor does, how it cuts the log into slices, and which
// processor gets the batch.
#pragma once

#include <optional>
#include <span>

#include "core/episodes/counting.h"
#include "core/episodes/event_log.h"
#include "core/episodes/matcher.h"
#include "core/episodes/timeline.h"
#include "core/exec/call.h"
#include "core/memory/buffer.h"
#include "core/mining/pattern_list.h"

namespace pgp::episodes {

// A batch of episodes to count, as prefixes and the events that extend each.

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

class Processor : public ProcessorBase {
 public:
  // Gives one tally for each candidate. Unordered candidates have their events sorted.
  virtual void count(const LogView& view, const Candidates& candidates,
                     std::span<Tally> tallies) = 0;

  // Takes ordered candidates of two or more events. The GPU declines if it lacks the memory.
  virtual std::optional<Buffer<Continuation>> count_continuations(const LogView& view,
                                                                  const Candidates& candidates) = 0;

  // The last row of each counted occurrence of the one candidate, in order.
  virtual Buffer<Row> find_ends(const LogView& view, const Candidates& candidate) = 0;
};

// About how many occurrences a group's prefix has; 0 if it is empty.
inline double prefix_occurrences(const Timeline& timeline, const Candidates& candidates,
                                 const Candidates::Group& group) {
  size_t occurrences = group.prefix_size > 0 ? group.prefix_count : 0;
  for (const Code code : candidates.prefix(group)) {
    occurrences = std::min(occurrences, timeline.rows_of(event_of(code)).size());
  }
  return static_cast<double>(occurrences);
}

bool is_between_sequences(const Timeline& timeline, Row row);

// A processor counts the occurrences that lie wholly in a slice, and a matcher then follows the few
// that leave it. A slice prefers to end at the end of a sequence, and never divides a moment.
Row end_of_slice(const Timeline& timeline, Row begin, size_t most_rows);

// No occurrence of `size` events that starts from `begin` to before the returned row reaches `end`.
Row first_crossing_start(const LogRange& log, bool ordered, size_t size, Row begin, Row end);

// Of a group's candidates [first, last), the first for which a sweep is likely to beat a matcher,
// as it is for all after it; `last` if there is none.
size_t first_swept_set(const LogView& view, const Candidates& candidates,
                       const Candidates::Group& group, size_t first, size_t last);

class Counter {
 public:
  Counter(Call& call, Processors<Processor>& processors, LogView view)
      : call_(call), processors_(processors), view_(std::move(view)) {}

  const LogView& view() const { return view_; }

  Buffer<Tally> count(const Candidates& candidates);
  Buffer<Row> find_ends(std::span<const Code> episode);

  // These two methods take episodes in any order, repeated ones too, and answer in that order.
  Buffer<Tally> count(const PatternList& episodes);
  Buffer<Continuation> count_continuations(const PatternList& episodes);

 private:
  Cost cost_of(const Candidates& candidates) const;

  Call& call_;
  Processors<Processor>& processors_;
  LogView view_;
  bool gpu_has_lists_ = false;  // of the last batch, whose episodes are the next prefixes
};

// The matcher on a CPU thread.

class HostMatcher {
 public:
  HostMatcher(Call& call, const LogView& view, const LogRange& log)
      : source_{{view.timeline().rows_by_type.data(), view.timeline().type_begin.data()}, call},
        counting_(view.counting()),
        log_(log) {}

  // Adds to `progress` the occurrences that start at the rows [begin, end).
  template <class Found>
  void count(std::span<const Code> prefix, Code last, Row begin, Row end, Progress& progress,
             const Found& found) {
    Matcher matcher = open(prefix, last, begin);
    matcher.count(progress, end, found);
  }

  // Calls found(begin, end) with the rows of each sequence with an occurrence, while that returns
  // true.
  template <class Found>
  void for_each_sequence(std::span<const Code> episode, const Found& found) {
    Matcher matcher = open(episode.first(episode.size() - 1), episode.back(), log_.begin);
    for (Row row = log_.begin; (row = matcher.next_start(row)) != kNoRow;) {
      const Row begin = log_.reach[row].sequence_begin;
      row = gallop(row, log_.end,
                   [&](Row other) { return log_.reach[other].sequence_begin > begin; });
      if (!found(begin, row)) return;
    }
  }

  // Calls found(window) for the minimal windows of a sorted, unordered episode.
  template <class Found>
  void for_each_minimal_window(std::span<const Code> episode, const Found& found) {
    cursors_.resize(episode.size());
    find_minimal_windows(log_, source_, episode.data(), episode.size(), cursors_.data(), log_.begin,
                         log_.end, found);
  }

  struct Source : ListSource {
    void seek(Cursor& cursor, Row limit) {
      if (++seeks % 4096 == 0) call.check();
      ListSource::seek(cursor, limit);
    }

    Call& call;
    unsigned seeks = 0;
  };

  // The matcher is valid until the next use of this object.
  Matcher<Source> open(std::span<const Code> prefix, Code last, Row from) {
    cursors_.resize(prefix.size() + 1);
    Matcher matcher(log_, source_, counting_.frequency, counting_.ordered, cursors_.data(),
                    cursors_.size());
    matcher.open(prefix.data(), last, from);
    return matcher;
  }

 private:
  Source source_;
  Counting counting_;
  LogRange log_;
  Buffer<Cursor> cursors_;
};

inline Tally tally_of(const Progress& progress, Frequency frequency) {
  return {frequency == Frequency::kSequences ? progress.sequences : progress.count,
          progress.sequences};
}

}  // namespace pgp::episodes
