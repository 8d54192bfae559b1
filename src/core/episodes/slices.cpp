#include "core/episodes/slices.h"

namespace pgp::episodes {

bool is_between_sequences(const Timeline& timeline, Row row) {
  return row == timeline.rows() || timeline.sequence_begin[timeline.sequence_of(row)] == row;
}

Row end_of_slice(const Timeline& timeline, Row begin, size_t most_rows) {
  if (most_rows >= timeline.rows() - begin) return timeline.rows();
  const auto full = static_cast<Row>(begin + most_rows);
  const Row sequence_begin = timeline.sequence_begin[timeline.sequence_of(full)];
  if (sequence_begin > begin) return sequence_begin;
  if (timeline.moment_begin[full] > begin) return timeline.moment_begin[full];
  return gallop(full, timeline.rows(), [&](Row row) { return timeline.moment_begin[row] > begin; });
}

Row first_crossing_start(const Stretch& log, bool ordered, size_t size, Row begin, Row end) {
  if (size == 1) return end;
  begin = gallop_back(begin, end, [&](Row row) { return log.reach[row].span_end > end; });
  if (!ordered) return begin;
  Row start = end;
  for (size_t step = 1; step < size && start > begin; ++step) {
    start = gallop_back(begin, start, [&](Row row) { return log.reach[row].until > start; });
  }
  return start;
}

}  // namespace pgp::episodes
