#include "core/episodes/set_windows.h"

#include <algorithm>

#include "core/episodes/counter.h"

namespace pgp::episodes {
namespace {

// Moving one cursor costs about as much as visiting this many rows.
constexpr double kRowsPerSeek = 8;

}  // namespace

size_t first_swept_set(const LogView& view, const Candidates& candidates,
                       const Candidates::Group& group, size_t first, size_t last) {
  const Timeline& timeline = view.timeline();
  const auto rows_of = [&](Code type) {
    return static_cast<double>(timeline.rows_of(type).size());
  };
  const std::span<const Code> prefix = candidates.prefix(group);
  // A sweep adds only new events. A sorted prefix's first extension alone can repeat one.
  if (candidates.extensions()[first] == prefix.back()) ++first;

  double rarest = timeline.rows();
  for (const Code type : prefix) rarest = std::min(rarest, rows_of(type));
  // A matcher that counts sequences leaves each at its first occurrence.
  const bool leaves_early = view.counting().frequency == Frequency::kSequences;
  const double most_tries = leaves_early ? std::min<double>(rarest, timeline.sequences()) : rarest;
  double tries = 0;
  for (const Code event : candidates.extensions().subspan(first, last - first)) {
    tries += std::min(most_tries, rows_of(event));
  }

  const double size = group.prefix_size;
  const double windows = leaves_early ? rarest : prefix_occurrences(timeline, candidates, group);
  const double rows = std::min(2 * windows * view.typical_window(), size * timeline.rows());
  const double seeks = (rarest + 2 * windows) * size;
  return seeks + rows / kRowsPerSeek < tries * (size + 1) ? first : last;
}

}  // namespace pgp::episodes
