#include "core/episodes/followers.h"

#include <algorithm>

#include "core/exec/loops.h"
#include "core/exec/sort.h"

namespace pgp::episodes {
namespace {

// Tallying a row costs one thread about as much as trying an event costs a processor. Finding a
// window costs this many times that.
constexpr size_t kWindowCost = 16;

uint64_t times(size_t steps, uint64_t gap) {
  return gap > kNoLimit / steps ? kNoLimit : steps * gap;
}

}  // namespace

Followers::Rows Followers::near(Row row, size_t steps) const {
  const Limits& limits = counting_.limits;
  const Code sequence = timeline_.sequence_of(row);
  const auto between = [&](Row earlier, Row later) { return timeline_.elapsed(earlier, later); };
  const uint64_t longest = std::min(limits.max_span, times(steps, limits.max_gap));
  Row end = gallop(row + 1, timeline_.sequence_begin[sequence + 1],
                   [&](Row other) { return between(row, other) > longest; });
  if (!counting_.ordered) {
    return {gallop_back(timeline_.sequence_begin[sequence], row,
                        [&](Row other) { return between(other, row) <= longest; }),
            end};
  }
  if (limits.contiguous) {
    Row next = row;
    for (size_t moments = 0; moments <= steps && next < end; ++moments) {
      next = gallop(next + 1, end, [&](Row other) { return timeline_.moment_begin[other] > next; });
    }
    end = next;
  }
  const uint64_t shortest = may_join_ ? 0 : times(steps, limits.min_gap);
  return {gallop(row + 1, end, [&](Row other) { return between(row, other) >= shortest; }), end};
}

// Every occurrence has a row of the prefix's rarest event. Near that row lies one of the added
// event, which no other counted occurrence has for it.
std::optional<std::span<const Code>> Followers::of(std::span<const Code> prefix, uint64_t least,
                                                   size_t alternatives) {
  if (alternatives < kWindowCost) return std::nullopt;
  const auto rows_at = [&](size_t position) {
    return timeline_.rows_of(event_of(prefix[position]));
  };
  size_t rarest = 0;
  for (size_t i = 1; i < prefix.size(); ++i) {
    if (rows_at(i).size() <= rows_at(rarest).size()) rarest = i;
  }
  const std::span<const Row> rows = rows_at(rarest);
  // Ordered extensions share one sweep. Each unordered one may go through these rows on its own.
  const double budget = static_cast<double>(alternatives) *
                        static_cast<double>(counting_.ordered ? 1 : 1 + rows.size() / kWindowCost);
  auto cost = static_cast<double>(rows.size() * kWindowCost);
  windows_.clear();
  Row covered = 0;
  for (size_t i = 0; i < rows.size() && cost <= budget; ++i) {
    if (i % 1024 == 1023) call_.check();
    const Rows window = near(rows[i], prefix.size() - rarest);
    const Row begin = std::max(window.begin, covered);
    if (begin >= window.end) continue;
    windows_.push_back({begin, covered = window.end});
    cost += window.end - begin;
  }
  if (cost > budget) return std::nullopt;

  if (tallies_.empty()) tallies_ = filled_buffer<Row>(call_, timeline_.types(), 0);
  events_.clear();
  const auto for_each_event = [&](const auto& action) {
    for (const Rows window : windows_) {
      const std::span events(&timeline_.events[window.begin], window.end - window.begin);
      for_each_chunk(call_, events, [&](auto chunk) { std::ranges::for_each(chunk, action); });
    }
  };
  for_each_event([&](Code event) {
    if (++tallies_[event] == least) events_.push_back(event);
  });
  for_each_event([&](Code event) { tallies_[event] = 0; });
  sort_any(call_, std::span(events_));
  return events_;
}

}  // namespace pgp::episodes
