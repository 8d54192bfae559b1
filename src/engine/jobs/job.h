// A job is a struct of plain data with a method run(), which gives a result of plain data. A
// backend sends the job, and the engine runs it.
//
// run() takes the Task of a call, or the Session of a connection, and may use up the job's buffers.
// Nothing waits for a job without a result. A job comes from a socket, so run() must require()
// whatever keeps its reads within bounds.
#pragma once

#include "core/episodes/counting.h"
#include "core/exec/loops.h"
#include "core/itemsets/query.h"
#include "core/match/nearest.h"
#include "core/match/votes.h"
#include "engine/run/task.h"

namespace pgp::engine {

template <class Job>
concept SessionJob = requires(Job& job, Session& session) {
  job.run(session);
};

template <class Job>
using ResultOf = decltype(std::declval<Job&>().run(
    std::declval<std::conditional_t<SessionJob<Job>, Session, Task>&>()));

// Rows travel in slices of about this size, which with its padding fills one slot of a link's ring.
inline constexpr size_t kSliceBytes = 248 * kKiB;

// An input that has just been made.
struct Built {
  InputId id = 0;
  size_t bytes = 0;
  size_t count = 0;  // of its rows or baskets
};

inline bool are_below(std::span<const Code> codes, size_t limit) {
  return std::ranges::all_of(codes, [&](Code code) { return code < limit; });
}

inline bool is_valid(const Thresholds& thresholds) {
  const double support = thresholds.min_support.value_or(0);
  return support >= 0 && support <= 1;
}

inline bool is_valid(const Selection& selection) {
  return selection.min_size > 0 && selection.max_size > 0 && selection.top_k != 0U;
}

inline bool suits(const match::FeatureTable& table, const match::MetricOptions& options) {
  const bool takes_bits = match::info_of(options.metric).takes_bits();
  return (table.is_packed == takes_bits || (table.count() == 0 && !table.is_packed)) &&
         (!takes_bits || options.scale == match::Scale::kNone);
}

// An input that arrives in one slice needs no copy.
template <class T>
void move_or_append(Call& call, Buffer<T>& to, Buffer<T>& from) {
  if (to.empty()) {
    to = std::move(from);
  } else {
    append_in_chunks(call, to, std::span<const T>(from));
  }
}

}  // namespace pgp::engine
