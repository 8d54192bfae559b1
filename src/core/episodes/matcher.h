// Counts one episode with a cursor for each of its events.
//
// Every limit only ever pushes a cursor forward, so moving the cursors until all limits hold gives
// the occurrence that is earliest in each of its events. No cursor moves back, and the state is as
// large as the episode whatever the limits.
#pragma once

#include "core/episodes/counting.h"
#include "core/episodes/windows.h"

namespace pgp::episodes {

struct Cursor {
  uint32_t key;  // the event, as the source knows it
  Row row;       // the event is wanted here or later
  Row position;  // for the source
};

// All that counting carries from one part of a log to the next.
struct Progress {
  Row min_start = 0;  // the next occurrence starts in a moment that begins here or later
  Row count = 0;
  Row sequences = 0;
};

// A source finds events. seek(cursor, limit) moves to the event's first row from cursor.row on; if
// that is not before `limit`, it may stop anywhere between the two. ListSource has each type's
// rows.
struct ListSource {
  const Row* rows_by_type;
  const Row* type_begin;

  PGP_HOST_DEVICE Cursor open(Code event) const {
    return {type_begin[event + 1], 0, type_begin[event]};
  }
  PGP_HOST_DEVICE void seek(Cursor& cursor, Row /*limit*/) const {
    const auto reached = [&](Row position) { return rows_by_type[position] >= cursor.row; };
    cursor.position = gallop(cursor.position, cursor.key, reached);
    cursor.row = cursor.position < cursor.key ? rows_by_type[cursor.position] : kNoRow;
  }
};

// A watcher is offered each row that suits an item of an ordered episode, after the rows of the
// items before it. offer() returns kNoRow to accept the row, or else the row from which the item
// before has to be sought again.
struct NoWatcher {
  PGP_HOST_DEVICE static Row offer(uint32_t /*index*/, Row /*row*/) { return kNoRow; }
};

template <class Source>
class Matcher {
 public:
  // `cursors` has `size` elements. The events of an unordered episode must be sorted.
  PGP_HOST_DEVICE Matcher(const LogRange& log, Source& source, Frequency frequency, bool ordered,
                          Cursor* cursors, uint32_t size)
      : log_(log),
        source_(source),
        cursors_(cursors),
        size_(size),
        frequency_(frequency),
        ordered_(ordered) {}

  // Begins to look for `prefix` and then `last`, among the rows from `from` on.
  PGP_HOST_DEVICE void open(const Code* prefix, Code last, Row from) {
    prefix_ = prefix;
    last_code_ = last;
    has_joins_ = false;
    for (uint32_t i = 0; i < size_; ++i) {
      cursors_[i] = source_.open(event_of(code_at(i)));
      has_joins_ = has_joins_ || joins(code_at(i));
    }
    from_ = from;
  }

  // The first row, from `from` on, at which an occurrence starts; kNoRow if there is none. `from`
  // must not decrease from one use to the next.
  PGP_HOST_DEVICE Row next_start(Row from) {
    from_ = from;
    return find(log_.end, log_.end) ? first_ : kNoRow;
  }

  // Looks for the earliest ordered occurrence in the sequence with the rows [begin, end), which
  // must come after those followed before.
  template <class Watcher>
  PGP_HOST_DEVICE void follow(Row begin, Row end, Watcher& watcher) {
    from_ = begin;
    find_ordered(end, end, watcher);
  }

  // No occurrence that is still to be counted starts before this row.
  PGP_HOST_DEVICE Row from() const { return from_; }

  // Counts occurrences as long as the next one starts before `start_limit`, wherever it ends, and
  // calls found(first row, last row) for each.
  template <class Found>
  PGP_HOST_DEVICE void count(Progress& progress, Row start_limit, const Found& found) {
    skip_to(progress.min_start);
    while (find(start_limit, log_.end)) {
      Row first = first_;
      const Row last = last_;
      const Row sequence_begin = log_.reach[first].sequence_begin;
      const bool first_of_sequence = progress.min_start <= sequence_begin;
      // The min_start cannot pass the end of a slice, and so may stop short of the sequence's.
      if (first_of_sequence || frequency_ != Frequency::kSequences) {
        found(first, last);
        ++progress.count;
        progress.sequences += first_of_sequence ? 1 : 0;
      }
      if (frequency_ == Frequency::kNonOverlapped) {
        progress.min_start = last + 1;
      } else if (frequency_ == Frequency::kMinimal) {
        for (from_ = first + 1; find(last + 1, last + 1); from_ = first + 1) first = first_;
        progress.min_start = first + 1;
      } else {
        progress.min_start = gallop(last + 1, log_.end, [&](Row row) {
          return log_.reach[row].sequence_begin > sequence_begin;
        });
      }
      skip_to(progress.min_start);
    }
  }

 private:
  PGP_HOST_DEVICE Code code_at(uint32_t index) const {
    return index + 1 < size_ ? prefix_[index] : last_code_;
  }

  PGP_HOST_DEVICE void skip_to(Row min_start) {
    from_ = gallop(lesser(greater(from_, min_start), log_.end), log_.end,
                   [&](Row row) { return log_.moment_begin[row] >= min_start; });
  }

  PGP_HOST_DEVICE bool find(Row start_limit, Row end_limit) {
    NoWatcher none;
    return ordered_ ? find_ordered(start_limit, end_limit, none)
                    : find_unordered(start_limit, end_limit);
  }

  PGP_HOST_DEVICE Row seek(uint32_t index, Row from, Row limit) {
    Cursor cursor = cursors_[index];
    cursor.row = greater(cursor.row, from);
    source_.seek(cursor, limit);
    cursors_[index] = cursor;
    if (cursor.row >= log_.end) from_ = log_.end;
    return cursor.row;
  }

  PGP_HOST_DEVICE void bring_within_span_of(Row row) {
    from_ = gallop_back(from_, row, [&](Row start) { return log_.reach[start].span_end > row; });
  }

  template <class Watcher>
  PGP_HOST_DEVICE bool find_ordered(Row start_limit, Row end_limit, Watcher& watcher) {
    Row span_end = 0;
    for (uint32_t index = 0; from_ < start_limit;) {
      Row from = from_;
      Row limit = start_limit;
      const bool is_joined = has_joins_ && joins(code_at(index));
      if (index > 0) {
        const Row previous = cursors_[index - 1].row;
        const Reach before = log_.reach[previous];
        if (index == 1) span_end = before.span_end;
        from = is_joined ? previous + 1 : before.after;
        limit = is_joined ? end_of_moment(log_.moment_begin, previous, log_.end) : before.until;
        limit = lesser(lesser(limit, span_end), end_limit);
      }
      const Row row = seek(index, from, limit);
      if (index == 0) from_ = lesser(row, log_.end);
      if (row < limit) {
        if (const Row again = watcher.offer(index, row); again != kNoRow) {
          cursors_[--index].row = again;
          continue;
        }
        if (++index < size_) continue;
        first_ = from_;
        last_ = row;
        return true;
      }
      if (index == 0 || row >= end_limit) break;
      if (row >= span_end) {
        bring_within_span_of(row);
        index = 0;
      } else if (is_joined) {
        cursors_[--index].row = log_.moment_begin[row];
      } else {
        Row& before = cursors_[--index].row;
        before = gallop_back(before, row, [&](Row other) { return log_.reach[other].until > row; });
      }
    }
    return false;
  }

  PGP_HOST_DEVICE bool find_unordered(Row start_limit, Row end_limit) {
    if (from_ >= start_limit) return false;
    const Row limit = lesser(log_.reach[start_limit - 1].span_end, end_limit);
    for (bool settled = false; !settled;) {
      settled = true;
      first_ = kNoRow;
      last_ = 0;
      for (uint32_t index = 0; index < size_; ++index) {
        const bool repeated = index > 0 && cursors_[index].key == cursors_[index - 1].key;
        const Row row = seek(index, repeated ? cursors_[index - 1].row + 1 : from_, limit);
        if (row >= end_limit) return false;
        if (row >= log_.reach[from_].span_end) {
          bring_within_span_of(row);
          if (from_ >= start_limit) return false;
          settled = false;
        }
        first_ = lesser(first_, row);
        last_ = greater(last_, row);
      }
    }
    from_ = first_;
    return first_ < start_limit;
  }

  const LogRange& log_;
  Source& source_;
  Cursor* cursors_;
  uint32_t size_;
  Frequency frequency_;
  bool ordered_;
  bool has_joins_ = false;
  const Code* prefix_ = nullptr;
  Code last_code_ = 0;
  Row from_ = 0;
  Row first_ = 0;
  Row last_ = 0;
};

// Extending an unordered prefix, as both processors do it. The prefix's minimal windows serve as
// its list.
//
// An occurrence of the prefix and a new event holds one of those windows. If the event comes after
// it, the last window before the event is the best. Otherwise the event lies after the start of the
// window before, or else that one would be better. So each window has its own rows to look at.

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

}  // namespace pgp::episodes
