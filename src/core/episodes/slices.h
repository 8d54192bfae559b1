// Slices.
#pragma once

#include "core/episodes/matcher.h"
#include "core/episodes/timeline.h"

namespace pgp::episodes {

bool is_between_sequences(const Timeline& timeline, Row row);

// A processor counts the occurrences that lie wholly in a slice, and a matcher then follows the few
// that leave it. A slice prefers to end at the end of a sequence, and never divides a moment.
Row end_of_slice(const Timeline& timeline, Row begin, size_t most_rows);

// No occurrence of `size` events that starts from `begin` to before the returned row reaches `end`.
Row first_crossing_start(const Stretch& log, bool ordered, size_t size, Row begin, Row end);

}  // namespace pgp::episodes
