#include "core/episodes/insertions.h"

#include <algorithm>

namespace pgp::episodes {

void Insertions::open_pattern(std::span<const Code> pattern, Ending ending) {
  ending_ = ending;
  steps_.clear();
  for (size_t first = 0, end = 1; end <= pattern.size(); ++end) {
    if (end < pattern.size() && joins(pattern[end])) continue;
    steps_.push_back({pattern.subspan(first, end - first), 0, 0, 0});
    first = end;
  }
}

void Insertions::open_sequence(RowRange rows) {
  sequence_ = rows;
  frame_ = {rows.begin, rows.begin};
  for (Step& step : steps_) step.earliest = step.latest = step.searched = rows.begin;
}

bool Insertions::next_frame() {
  // No frame that ends at or before `passed` is of any more use.
  for (Row passed = frame_.end; passed < sequence_.end;) {
    call_.check();
    frame_.begin =
        gallop(frame_.begin, sequence_.end, [&](Row row) { return reach_[row].span_end > passed; });
    frame_.end = reach_[frame_.begin].span_end;
    if (!find_earliest()) break;
    passed = steps_.back().earliest;
    if (passed >= frame_.end) continue;
    find_latest();
    return true;
  }
  frame_.end = sequence_.end;
  return false;
}

RowRange Insertions::bounds_of(size_t place) const {
  const size_t step = place / 2;
  if (place % 2 == 1) return {steps_[step].earliest, moment_end(steps_[step].latest)};
  const Row begin = step == 0 ? frame_.begin : reach_[steps_[step - 1].earliest].after;
  if (step == steps_.size()) return {begin, std::max(begin, frame_.end)};
  const Row next = steps_[step].latest;
  return {begin, gallop_back(begin, next, [&](Row row) { return reach_[row].after > next; })};
}

// Whether `row` has the first of the items, and its moment the others.
bool Insertions::begins_at(std::span<const Code> items, Row row) {
  if (++rows_seen_ % 65536 == 0) call_.check();
  const Code* events = timeline_.events.data();
  if (events[row] != event_of(items[0])) return false;
  if (items.size() == 1) return true;
  call_.check();
  return std::ranges::includes(std::span(events + row, events + moment_end(row)), items, {}, {},
                               event_of);
}

Row Insertions::first_moment(std::span<const Code> items, RowRange rows) {
  for (Row row = rows.begin; row < rows.end; ++row) {
    if (begins_at(items, row)) return timeline_.moment_begin[row];
  }
  return kNoRow;
}

Row Insertions::last_moment(std::span<const Code> items, RowRange rows) {
  for (Row row = rows.end; row > rows.begin; --row) {
    if (begins_at(items, row - 1)) return timeline_.moment_begin[row - 1];
  }
  return kNoRow;
}

// This search looks beyond the frame, so that the next frame can begin where the search ends.
bool Insertions::find_earliest() {
  Row from = frame_.begin;
  for (Step& step : steps_) {
    step.earliest = first_moment(step.items, {std::max(from, step.earliest), sequence_.end});
    if (step.earliest == kNoRow) return false;
    from = reach_[step.earliest].after;
  }
  return true;
}

void Insertions::find_latest() {
  Row end = ending_ == Ending::kAny ? frame_.end : moment_end(steps_.back().earliest);
  for (size_t index = steps_.size(); index-- > 0;) {
    Step& step = steps_[index];
    const Row found = last_moment(step.items, {std::exchange(step.searched, end), end});
    if (found != kNoRow) step.latest = found;
    end = gallop_back(sequence_.begin, step.latest,
                      [&](Row row) { return reach_[row].after > step.latest; });
  }
}

}  // namespace pgp::episodes
