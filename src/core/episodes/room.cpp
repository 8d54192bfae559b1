#include "core/episodes/room.h"

namespace pgp::episodes {
namespace {

// Nearer to min_size, counting the extensions is as quick.
constexpr size_t kLeastMissing = 3;
// In sequences that hold min_size so many times over, nearly every occurrence can grow that far.
constexpr size_t kRoomy = 8;
// A prefix that is so much rarer than the stretches of min_size moments can mostly grow that far.
constexpr uint64_t kRare = 16;

// Minimal windows overlap, and an unordered episode needs no moment for each event.
bool needs_own_moments(const Counting& counting) {
  return counting.ordered && counting.frequency != Frequency::kMinimal;
}

}  // namespace

Room::Room(const Search& search)
    : call_(search.call()),
      timeline_(search.view().timeline()),
      counting_(search.request().counting),
      min_size_(needs_own_moments(counting_) ? search.request().selection.min_size : 1),
      may_join_(search.may_join()) {
  if (min_size_ <= kLeastMissing) return;
  size_t all_moments = 0;
  for (Code sequence = 0; sequence < timeline_.sequences(); ++sequence) {
    size_t moments = 0;
    for (Row row = timeline_.sequence_begin[sequence]; row < timeline_.sequence_begin[sequence + 1];
         ++row) {
      if (row % 65536 == 0) call_.check();
      moments += may_join_ || timeline_.moment_begin[row] == row ? 1 : 0;
    }
    all_moments += moments;
    if (moments < min_size_) continue;
    long_sequences_.push_back(sequence);
    most_ += counting_.frequency == Frequency::kSequences ? 1 : moments / min_size_;
  }
  pays_ = all_moments < kRoomy * min_size_ * timeline_.sequences();
}

void Room::lower(const PatternList& episodes, std::span<uint64_t> ceilings) const {
  if (!pays_) return;
  const size_t grain = ceil_div(4096, most_ + 1);
  call_.parallel_ranges(episodes.size(), grain, [&](size_t first, size_t last, unsigned) {
    for (size_t i = first; i < last; ++i) {
      const std::span<const Code> prefix = episodes[i].codes;
      if (prefix.size() + kLeastMissing > min_size_ || ceilings[i] * kRare < most_) continue;
      ceilings[i] = std::min(ceilings[i], count_filled(prefix));
    }
  });
}

uint64_t Room::count_filled(std::span<const Code> prefix) const {
  const ListSource source{timeline_.rows_by_type.data(), timeline_.type_begin.data()};
  Buffer<Cursor> cursors;
  for (const Code code : prefix) cursors.push_back(source.open(event_of(code)));
  uint64_t count = 0;
  unsigned steps = 0;
  for (const Code sequence : long_sequences_) {
    const Row end = timeline_.sequence_begin[sequence + 1];
    size_t matched = 0;
    for (Row row = timeline_.sequence_begin[sequence]; row < end;) {
      if (++steps % 65536 == 0) call_.check();
      if (matched < prefix.size()) {
        Cursor& cursor = cursors[matched];
        cursor.row = std::max(cursor.row, row);
        source.seek(cursor, end);
        row = cursor.row;
        if (row >= end) break;
      }
      row = may_join_ ? row + 1 : end_of_moment(timeline_.moment_begin.data(), row, end);
      if (++matched < min_size_) continue;
      ++count;
      matched = 0;
      if (counting_.frequency == Frequency::kSequences) break;
    }
  }
  return count;
}

}  // namespace pgp::episodes
