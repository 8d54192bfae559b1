#include "cpu/episodes/set_sweeper.h"

#include <algorithm>

#include "core/exec/loops.h"

namespace pgp::cpu::episodes {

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

std::span<const Progress> SetSweeper::count(const Stretch& log, std::span<const Code> prefix,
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
