// Extending an unordered prefix, as both processors do it. The prefix's minimal windows serve as
// its list.
//
// An occurrence of the prefix and a new event holds one of those windows. If the event comes after
// it, the last window before the event is the best. Otherwise the event lies after the start of the
// window before, or else that one would be better. So each window has its own rows to look at.
#pragma once

#include <span>

#include "core/episodes/candidates.h"
#include "core/episodes/event_log.h"
#include "core/episodes/matcher.h"

namespace pgp::episodes {

// Rows that hold a set of events within max_span, and no longer do without the first or the last.
struct MinimalWindow {
  Row first;
  Row last;
};

// Calls found(window), in order, for the minimal windows of the sorted `events` whose first row is
// in [from, until). `source` is a ListSource, and `cursors` has `size` elements. The work follows
// the rows of the rarest event.
template <class Source, class Found>
PGP_HOST_DEVICE void find_minimal_windows(const LogRange& log, Source& source, const Code* events,
                                          uint32_t size, Cursor* cursors, Row from, Row until,
                                          const Found& found) {
  const auto repeats = [&](uint32_t i) { return i > 0 && i < size && events[i] == events[i - 1]; };
  for (uint32_t i = 0; i < size; ++i) cursors[i] = source.open(events[i]);
  while (from < until) {
    Row first = kNoRow;
    Row last = 0;
    for (uint32_t i = 0; i < size; ++i) {
      cursors[i].row = repeats(i) ? cursors[i - 1].row + 1 : from;
      source.seek(cursors[i], log.end);
      first = lesser(first, cursors[i].row);
      last = greater(last, cursors[i].row);
      if (last >= log.end) return;
    }
    if (log.reach[first].span_end <= last) {
      from = gallop_back(first, last, [&](Row row) { return log.reach[row].span_end > last; });
      continue;
    }
    // No window ends earlier. The latest start has each event as late as it can be.
    first = last;
    for (uint32_t i = size; i-- > 0;) {
      Cursor& cursor = cursors[i];
      const Row end = repeats(i + 1) ? cursors[i + 1].position : cursor.key;
      const auto is_past = [&](Row position) { return source.rows_by_type[position] > last; };
      cursor.position = gallop(cursor.position + 1, end, is_past) - 1;
      first = lesser(first, source.rows_by_type[cursor.position]);
    }
    if (first < until) found(MinimalWindow{first, last});
    from = first + 1;
  }
}

// The rows [begin, end) whose events are best added to `window`.
struct Surroundings {
  // The window before starts at `floor`, and the one after ends at `ceiling`.
  PGP_HOST_DEVICE static Surroundings of(const MinimalWindow& window, Row floor, Row ceiling,
                                         const Reach* reach) {
    const auto reaches = [&](Row row) { return reach[row].span_end > window.last; };
    return {window, gallop_back(floor, window.first, reaches),
            lesser(ceiling, reach[window.first].span_end), reach[window.last].sequence_begin};
  }

  MinimalWindow window;
  Row begin;
  Row end;
  Row sequence_begin;
};

// Of a group's candidates [first, last), the first for which a sweep is likely to beat a matcher,
// as it is for all after it; `last` if there is none.
size_t first_swept_set(const LogView& view, const Candidates& candidates,
                       const Candidates::Group& group, size_t first, size_t last);

}  // namespace pgp::episodes
