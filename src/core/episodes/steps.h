// Sequential patterns as episodes. A pattern's items are listed step by step, sorted within each,
// and all but a step's first are marked as joining the item before. So a pattern grows in two ways,
// by a later event or by a simultaneous one, and an episode is a pattern without such marks.
#pragma once

#include "core/base/basics.h"

namespace pgp::episodes {

inline constexpr Code kJoins = Code{1} << 31;

PGP_HOST_DEVICE constexpr bool joins(Code code) { return code >= kJoins; }
PGP_HOST_DEVICE constexpr Code event_of(Code code) { return code & ~kJoins; }

}  // namespace pgp::episodes
