#include "core/episodes/chances.h"

#include <algorithm>

#include "core/exec/sort.h"

namespace pgp::episodes {

Chances::Chances(Call& call, const Timeline& timeline, Code event, uint64_t min_gap, TimeAxis axis)
    : timeline_(timeline),
      unit_(axis == TimeAxis::kDiscrete ? 1 : 0),
      shortest_(std::max(min_gap, unit_)) {
  const std::span<const Row> rows = timeline.rows_of(event);
  distances_.resize(rows.size());
  sums_.resize(rows.size());
  Code sequence = 0;
  for (size_t first = 0, last = 0; first < rows.size(); first = last) {
    sequence = timeline.sequence_of(rows[first], sequence);
    uint64_t passed = 0;  // the instants that the rows so far come late enough for
    for (; last < rows.size() && rows[last] < timeline.sequence_begin[sequence + 1]; ++last) {
      if (last % 65536 == 0) call.check();
      const uint64_t age = timeline.elapsed(timeline.sequence_begin[sequence], rows[last]);
      const uint64_t moments = age < shortest_ ? 0 : age - shortest_ + unit_;
      distances_[last] = moments - std::exchange(passed, moments);
    }
    call.check();
    sort_any(call, std::span(distances_).subspan(first, last - first));
    uint64_t sum = 0;
    for (size_t i = first; i < last; ++i) {
      if (i % 65536 == 0) call.check();
      sums_[i] = sum += distances_[i];
    }
  }
}

uint64_t Chances::covered(Row first, Row last, uint64_t longest) const {
  if (longest < shortest_) return 0;
  const uint64_t each = longest - shortest_ + unit_;
  const Row wide = bisect(first, last, [&](Row i) { return distances_[i] >= each; });
  return (wide > first ? sums_[wide - 1] : 0) + (last - wide) * each;
}

double Chances::moments_of(Code sequence) const {
  const Row* begin = &timeline_.sequence_begin[sequence];
  return static_cast<double>(timeline_.elapsed(begin[0], begin[1] - 1)) +
         static_cast<double>(unit_);
}

}  // namespace pgp::episodes
