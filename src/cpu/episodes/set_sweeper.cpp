#include "cpu/episodes/set_sweeper.h"

#include <algorithm>

#include "core/exec/loops.h"

namespace pgp::cpu::episodes {
namespace {

// Moving one cursor costs about as much as visiting this many rows.
constexpr double kRowsPerSeek = 8;

}  // namespace

SetSweeper::SetSweeper(Call& call, const LogView& view)
    : call_(call),
      view_(view),
      slot_of_type_(filled_buffer<uint32_t>(call, view.timeline().types(), 0)) {}

bool SetSweeper::pays(const LogView& view, const Candidates& candidates,
                      const Candidates::Group& group, std::span<const Code> events) {
  const Timeline& timeline = view.timeline();
  const auto rows_of = [&](Code type) {
    return static_cast<double>(timeline.rows_of(type).size());
  };
  double rarest = timeline.rows();
  double prefix_rows = 0;
  for (const Code type : candidates.prefix(group)) {
    rarest = std::min(rarest, rows_of(type));
    prefix_rows += rows_of(type);
  }
  // A matcher that counts sequences leaves each at its first occurrence.
  const bool leaves_early = view.counting().frequency == Frequency::kSequences;
  const double most_tries = leaves_early ? std::min<double>(rarest, timeline.sequences()) : rarest;
  double tries = 0;
  for (const Code event : events) tries += std::min(most_tries, rows_of(event));

  const double size = group.prefix_size;
  const double windows = leaves_early ? rarest : prefix_occurrences(timeline, candidates, group);
  const double rows = std::min(2 * windows * view.typical_window(), size * timeline.rows());
  const double starts = rarest + rows * prefix_rows / timeline.rows() / 2;
  return starts * size + rows / kRowsPerSeek < tries * (size + 1);
}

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

void SetSweeper::sweep_around(const Reach* reach, Occurrence window, Row floor, Row ceiling) {
  const Reach last = reach[window.end];
  const Row begin =
      gallop_back(floor, window.start, [&](Row row) { return reach[row].span_end > window.end; });
  visit(begin, window.end, last.sequence_begin, [&](Row row) {
    return Occurrence{std::min(row, window.start), last.after};
  });
  visit(window.end + 1, std::min(ceiling, reach[window.start].span_end), last.sequence_begin,
        [&](Row row) {
          return Occurrence{window.start, reach[row].after};
        });
}

std::span<const Progress> SetSweeper::count(const Stretch& log, std::span<const Code> prefix,
                                            std::span<const Code> events) {
  progress_.assign(events.size() + 1, {});
  for (uint32_t i = 0; i < events.size(); ++i) slot_of_type_[events[i]] = i + 1;
  Row floor = log.begin;
  Occurrence window{kNoRow, kNoRow};
  HostMatcher(call_, view_, log).for_each_start(prefix, [&](Row first, Row last) {
    if (window.end < last) {
      sweep_around(log.reach, window, floor, last);
      floor = window.start;
    }
    window = {first, last};
  });
  if (window.end != kNoRow) sweep_around(log.reach, window, floor, log.end);
  for (const Code event : events) slot_of_type_[event] = 0;
  return std::span(progress_).subspan(1);
}

}  // namespace pgp::cpu::episodes
