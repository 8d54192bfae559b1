// The matcher on a CPU thread.
#pragma once

#include "core/episodes/event_log.h"
#include "core/episodes/set_windows.h"

namespace pgp::episodes {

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

 private:
  struct Source : ListSource {
    void seek(Cursor& cursor, Row limit) {
      if (++seeks % 4096 == 0) call.check();
      ListSource::seek(cursor, limit);
    }

    Call& call;
    unsigned seeks = 0;
  };

  Matcher<Source> open(std::span<const Code> prefix, Code last, Row from) {
    cursors_.resize(prefix.size() + 1);
    Matcher matcher(log_, source_, counting_.frequency, counting_.ordered, cursors_.data(),
                    cursors_.size());
    matcher.open(prefix.data(), last, from);
    return matcher;
  }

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
