// One thread's walk through the trie of a batch's prefixes, within a few whole sequences.
#pragma once

#include "core/episodes/engine.h"
#include "cpu/episodes/hits.h"

namespace pgp::cpu::episode_sweep {

using episodes::Candidates;
using episodes::Occurrence;
using episodes::Progress;

enum class Measure { kCounts, kContinuations };

class Sweeper {
 public:
  // Gets a group, its prefix's occurrences and what was counted for each of its extensions.
  using Report = FunctionRef<void(const Candidates::Group&, Row, std::span<const Progress>)>;

  Sweeper(Call& call, const episodes::LogView& view, const episodes::Reach* reach,
          const Candidates& candidates, Measure measure);

  // Counts the groups of `groups` that have a prefix, in the rows [begin, end).
  void run(const Candidates::Node& groups, Row begin, Row end, Report report);

 private:
  // The children of one node of the trie.
  struct Level {
    Buffer<Candidates::Node> nodes;
    Buffer<Code> events;
    Vector<Buffer<Occurrence>> lists;
    size_t next = 0;
  };

  void list_event(Code event, Row begin, Row end, Buffer<Occurrence>& list);
  void walk(const Candidates::Node& top, Report report);
  void count(std::span<const Occurrence> list, const Candidates::Group& group, Report report);
  void extend(std::span<const Occurrence> list, Level& level);
  template <class Consume>
  void sweep(std::span<const Occurrence> list, std::span<const Code> events, bool firsts_only,
             bool separately, const Consume& consume);

  Call& call_;
  const episodes::Timeline& timeline_;
  const episodes::Reach* reach_;
  const Candidates& candidates_;
  Measure measure_;
  bool bars_ends_;  // whether the next occurrence must start after the last one's end
  episodes::Keep keep_;

  Buffer<Occurrence> top_list_;
  Vector<Level> levels_;
  Buffer<uint32_t> slot_of_type_;
  Buffer<episodes::Cursor> cursors_;
  Buffer<Progress> progress_;
  Hits hits_;
};

}  // namespace pgp::cpu::episode_sweep
