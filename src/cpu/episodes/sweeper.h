// One thread's sweeps, each of which counts all extensions of a prefix in one pass.
#pragma once

#include <array>
#include <span>

#include "core/episodes/counter.h"
#include "core/episodes/timeline.h"
#include "core/episodes/windows.h"
#include "cpu/families.h"

namespace pgp::cpu::episodes {

// The vectorised part of a sweep: picking out the rows of interest from many short windows.

// Rows at which an extension ends, in order.
struct Hits {
  static constexpr size_t kCapacity = 1024;
  using Column = std::array<uint32_t, kCapacity + Timeline::kPadding>;

  size_t size = 0;
  Column slot;
  Column row;
  Column start;
  Column sequence_begin;
};

inline constexpr uint32_t kNoSlot = UINT32_MAX;

// Appends the windows' rows whose event has a slot; `hits` must have the capacity for them. With
// `drops_repeats` a row may be left out if its window has an earlier one of that type.
void append_hits(const Timeline& timeline, std::span<const Window> windows,
                 const uint32_t* slot_of_type, bool drops_repeats, Hits& hits);

enum class Measure { kCounts, kContinuations };

// Walks through the trie of a batch's ordered prefixes, within a slice of the log.
class Sweeper {
 public:
  Sweeper(Call& call, const LogView& view, const Reach* reach, const Candidates& candidates,
          Measure measure);

  // Adds to `progress` the occurrences that lie wholly in the rows [begin, end), for those of
  // `groups` that have a prefix. `progress` begins with the first group's first candidate. For
  // continuations, `sequences` gets the number of the prefix's ends.
  void run(const Candidates::Node& groups, Row begin, Row end, std::span<Progress> progress);

 private:
  // The children of one node of the trie.
  struct Level {
    Buffer<Candidates::Node> nodes;
    Buffer<Code> events;
    Vector<Buffer<Occurrence>> lists;
    size_t next = 0;
  };

  void list_event(Code event, Row begin, Row end, Buffer<Occurrence>& list);
  void walk(const Candidates::Node& top);
  void count(std::span<const Occurrence> list, const Candidates::Group& group);
  void extend(std::span<const Occurrence> list, Level& level);
  template <class Consume>
  void sweep(std::span<const Occurrence> list, std::span<const Code> events, bool firsts_only,
             bool separately, const Consume& consume);
  template <bool kJoined, class Consume>
  void sweep_windows(std::span<const Occurrence> list, std::span<const Code> events,
                     uint32_t first_slot, bool firsts_only, bool separately,
                     const Consume& consume);

  Call& call_;
  const Timeline& timeline_;
  const Reach* reach_;
  const Candidates& candidates_;
  Measure measure_;
  bool ends_raise_min_start_;  // whether the next occurrence must start after the last one's end
  Keep keep_;

  // The state of the current run.
  Row end_ = 0;
  std::span<Progress> progress_;
  size_t first_candidate_ = 0;

  Buffer<Occurrence> top_list_;
  Vector<Level> levels_;
  Buffer<uint32_t> slot_of_type_;
  Buffer<Cursor> cursors_;
  Hits hits_;
};

// Counts the extensions of an unordered prefix together, in one pass around its minimal windows.
class SetSweeper {
 public:
  SetSweeper(Call& call, const LogView& view);

  // Counts in `log`, which must be whole sequences. The prefix has none of the events. The result
  // has an element for each event, and is valid until the next use.
  std::span<const Progress> count(const LogRange& log, std::span<const Code> prefix,
                                  std::span<const Code> events);

 private:
  // The window's neighbours start at `floor` and end at `ceiling`.
  void sweep_around(const Reach* reach, const MinimalWindow& window, Row floor, Row ceiling);
  template <class Complete>
  void visit(Row begin, Row end, Row sequence_begin, const Complete& complete);

  Call& call_;
  const LogView& view_;
  Buffer<uint32_t> slot_of_type_;  // 0 for the types that are not counted
  Buffer<Progress> progress_;      // by slot
};

}  // namespace pgp::cpu::episodes
