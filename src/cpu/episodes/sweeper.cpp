#include "cpu/episodes/sweeper.h"

#include <algorithm>

#include "core/exec/loops.h"

namespace pgp::cpu::episodes {
namespace {

// Looking one event up in its type's rows costs about as much as scanning this many.
constexpr size_t kRowsPerSeek = 32;
constexpr size_t kPrefetchDistance = 24;
// Windows this short have too few repeated events to be worth dropping.
constexpr size_t kShortWindow = 10;

}  // namespace

Sweeper::Sweeper(Call& call, const LogView& view, const Reach* reach, const Candidates& candidates,
                 Measure measure)
    : call_(call),
      timeline_(view.timeline()),
      reach_(reach),
      candidates_(candidates),
      measure_(measure),
      ends_raise_min_start_(measure == Measure::kCounts &&
                            view.counting().frequency == Frequency::kNonOverlapped),
      keep_(measure == Measure::kCounts ? keep_for(view.counting(), candidates.has_joins())
                                        : Keep::kAll),
      levels_(candidates.longest()),
      slot_of_type_(timeline_.types(), kNoSlot) {}

// Calls consume() whenever hits_ is full of the rows of `events` that extend the list. With
// `separately` the windows may overlap, and each has its position in the list for a start.
template <class Consume>
void Sweeper::sweep(std::span<const Occurrence> list, std::span<const Code> events,
                    bool firsts_only, bool separately, const Consume& consume) {
  const size_t later = count_later(events);
  if (later > 0)
    sweep_windows<false>(list, events.first(later), 0, firsts_only, separately, consume);
  if (later < events.size())
    sweep_windows<true>(list, events.subspan(later), later, false, separately, consume);
}

// Like sweep(), for events that either all join a step or all begin one. Their slots begin at
// `first_slot`.
template <bool kJoined, class Consume>
void Sweeper::sweep_windows(std::span<const Occurrence> list, std::span<const Code> events,
                            uint32_t first_slot, bool firsts_only, bool separately,
                            const Consume& consume) {
  std::array<Window, 256> windows;
  size_t window_count = 0;
  size_t window_rows = 0;
  const auto drain = [&] {
    call_.check();
    consume();
    hits_.size = 0;
  };
  const auto scan_windows = [&] {
    if (window_count == 0) return;
    if (hits_.size + window_rows > Hits::kCapacity) drain();
    const bool drops_repeats = firsts_only && window_rows > kShortWindow * window_count;
    append_hits(timeline_, {windows.data(), window_count}, slot_of_type_.data(), drops_repeats,
                hits_);
    window_count = 0;
    window_rows = 0;
    call_.check();
  };
  const ListSource source{timeline_.rows_by_type.data(), timeline_.type_begin.data()};
  const auto look_up = [&](const Window& window) {
    call_.check();
    while (cursors_.size() < events.size())
      cursors_.push_back(source.open(event_of(events[cursors_.size()])));
    for (uint32_t slot = 0; slot < events.size(); ++slot) {
      Cursor& cursor = cursors_[slot];
      for (Row from = window.begin;; from = cursor.row + 1) {
        if (cursor.row <= from) {
          cursor.row = from;
          source.seek(cursor, window.end);
        }
        if (cursor.row >= window.end) break;
        if (hits_.size == Hits::kCapacity) drain();
        hits_.slot[hits_.size] = first_slot + slot;
        hits_.row[hits_.size] = cursor.row;
        hits_.start[hits_.size] = window.start;
        hits_.sequence_begin[hits_.size++] = window.sequence_begin;
        if (firsts_only) break;
      }
    }
  };

  cursors_.clear();
  for (uint32_t slot = 0; slot < events.size(); ++slot)
    slot_of_type_[event_of(events[slot])] = first_slot + slot;
  const size_t longest_scan = kRowsPerSeek * events.size();
  // Local copies stay in registers, since the compiler knows that no store changes them.
  const Reach* reach = reach_;
  const Row end = end_;
  const LogRange log{reach, timeline_.moment_begin.data(), 0, end};
  const Code* log_events = timeline_.events.data();
  for (size_t i = 0; i < list.size(); ++i) {
    if (i % 65536 == 0) call_.check();
    const Occurrence& coming = list[std::min(i + kPrefetchDistance, list.size() - 1)];
    prefetch(&reach[coming.start]);
    prefetch(&reach[coming.end]);
    prefetch(&log_events[coming.end]);
    Window window = kJoined ? window_beside(list[i], log) : window_after(list[i], reach);
    window.end = std::min(window.end, end);
    if (separately) {
      window.start = i;
    } else if (!kJoined && i + 1 < list.size()) {
      window.end = std::min(window.end, reach[list[i + 1].end].after);
    }
    // The usual case, without a branch on whether the window is empty.
    const Row length = std::max(window.end, window.begin) - window.begin;
    if (length <= longest_scan && window_rows + length <= Hits::kCapacity &&
        window_count < windows.size()) [[likely]] {
      windows[window_count] = window;
      window_count += length > 0 ? 1 : 0;
      window_rows += length;
      continue;
    }
    if (length > longest_scan) {
      scan_windows();
      look_up(window);
      continue;
    }
    while (window.begin < window.end) {
      if (window_count == windows.size() || window_rows == Hits::kCapacity) scan_windows();
      const Row rows = std::min<size_t>(window.end - window.begin, Hits::kCapacity - window_rows);
      windows[window_count++] = {window.begin, window.begin + rows, window.start,
                                 window.sequence_begin};
      window_rows += rows;
      window.begin += rows;
    }
  }
  scan_windows();
  drain();
  for (const Code code : events) slot_of_type_[event_of(code)] = kNoSlot;
}

void Sweeper::count(std::span<const Occurrence> list, const Candidates::Group& group) {
  const std::span<const Code> events = candidates_.extensions(group);
  const std::span<Progress> progress =
      progress_.subspan(group.first - first_candidate_, events.size());
  const Hits::Column& taken_until = ends_raise_min_start_ ? hits_.row : hits_.start;
  sweep(list, events, true, measure_ == Measure::kContinuations, [&] {
    for (size_t i = 0, size = hits_.size; i < size; ++i) {
      // No branch here could be predicted.
      Progress& own = progress[hits_.slot[i]];
      const Row min_start = own.min_start;
      const Row counts = hits_.start[i] >= min_start ? 1 : 0;
      own.min_start = std::max(min_start, (taken_until[i] + 1) & -counts);
      own.count += counts;
      own.sequences += min_start <= hits_.sequence_begin[i] ? 1 : 0;
    }
  });
  if (measure_ == Measure::kCounts) return;
  for (Progress& own : progress) own.sequences = list.size();
}

void Sweeper::extend(std::span<const Occurrence> list, Level& level) {
  if (level.lists.size() < level.events.size()) level.lists.resize(level.events.size());
  for (size_t slot = 0; slot < level.events.size(); ++slot) level.lists[slot].clear();
  const bool firsts_only = keep_ != Keep::kAll;
  sweep(list, level.events, firsts_only, false, [&] {
    for (size_t i = 0, size = hits_.size; i < size; ++i) {
      Buffer<Occurrence>& child = level.lists[hits_.slot[i]];
      if (firsts_only && !child.empty() && child.back().start == hits_.start[i]) continue;
      child.push_back({hits_.start[i], hits_.row[i]});
    }
  });
}

void Sweeper::list_event(Code event, Row begin, Row end, Buffer<Occurrence>& list) {
  const std::span<const Row> rows = timeline_.rows_of(event);
  list.clear();
  for (auto row = std::ranges::lower_bound(rows, begin); row != rows.end() && *row < end; ++row) {
    if ((row - rows.begin()) % 65536 == 0) call_.check();
    if (keep_ != Keep::kFirstOfSequence) {
      list.push_back({timeline_.moment_begin[*row], *row});
    } else if (list.empty() || list.back().start != reach_[*row].sequence_begin) {
      list.push_back({reach_[*row].sequence_begin, *row});
    }
  }
}

// Depth first, with levels_[d] holding the children of the node at depth d.
void Sweeper::walk(const Candidates::Node& top) {
  const auto visit = [&](const Candidates::Node& node, std::span<const Occurrence> list) {
    Level& level = levels_[node.depth];
    level.nodes.clear();
    level.events.clear();
    level.next = 0;
    if (list.empty()) return;
    if (const Candidates::Group* group = candidates_.own_group(node)) count(list, *group);
    candidates_.for_each_child(node, [&](Code event, const Candidates::Node& child) {
      level.events.push_back(event);
      level.nodes.push_back(child);
    });
    if (!level.nodes.empty()) extend(list, level);
  };
  visit(top, top_list_);
  for (size_t depth = top.depth; depth >= top.depth;) {
    Level& level = levels_[depth];
    if (level.next == level.nodes.size()) {
      --depth;
    } else {
      const size_t child = level.next++;
      visit(level.nodes[child], level.lists[child]);
      ++depth;
    }
  }
}

void Sweeper::run(const Candidates::Node& groups, Row begin, Row end,
                  std::span<Progress> progress) {
  end_ = end;
  progress_ = progress;
  first_candidate_ = candidates_.groups()[groups.first].first;
  candidates_.for_each_child(groups, [&](Code event, const Candidates::Node& node) {
    list_event(event, begin, end, top_list_);
    walk(node);
  });
}

SetSweeper::SetSweeper(Call& call, const LogView& view)
    : call_(call),
      view_(view),
      slot_of_type_(filled_buffer<uint32_t>(call, view.timeline().types(), 0)) {}

// complete(row) gives an occurrence's first row, and the end of its last moment.
template <class Complete>
void SetSweeper::visit(Row begin, Row end, Row sequence_begin, const Complete& complete) {
  const Code* events = view_.timeline().events.data();
  const uint32_t* slot_of_type = slot_of_type_.data();
  Progress* progress = progress_.data();
  for (Row row = begin; row < end; ++row) {
    if (row % 65536 == 0) call_.check();
    // No branch here could be predicted.
    Progress& own = progress[slot_of_type[events[row]]];
    const Occurrence whole = complete(row);
    const Row min_start = own.min_start;
    const Row counts = whole.start >= min_start ? 1 : 0;
    own.min_start = std::max(min_start, whole.end & -counts);
    own.count += counts;
    own.sequences += min_start <= sequence_begin ? 1 : 0;
  }
}

void SetSweeper::sweep_around(const Reach* reach, const MinimalWindow& window, Row floor,
                              Row ceiling) {
  const Surroundings around = Surroundings::of(window, floor, ceiling, reach);
  const Row after = reach[window.last].after;
  visit(around.begin, window.last, around.sequence_begin, [&](Row row) {
    return Occurrence{std::min(row, window.first), after};
  });
  visit(window.last + 1, around.end, around.sequence_begin, [&](Row row) {
    return Occurrence{window.first, reach[row].after};
  });
}

std::span<const Progress> SetSweeper::count(const LogRange& log, std::span<const Code> prefix,
                                            std::span<const Code> events) {
  progress_.assign(events.size() + 1, {});
  for (uint32_t i = 0; i < events.size(); ++i) slot_of_type_[events[i]] = i + 1;
  Row floor = log.begin;
  std::optional<MinimalWindow> window;
  HostMatcher(call_, view_, log).for_each_minimal_window(prefix, [&](const MinimalWindow& next) {
    if (window) {
      sweep_around(log.reach, *window, floor, next.last);
      floor = window->first;
    }
    window = next;
  });
  if (window) sweep_around(log.reach, *window, floor, log.end);
  for (const Code event : events) slot_of_type_[event] = 0;
  return std::span(progress_).subspan(1);
}

}  // namespace pgp::cpu::episodes
