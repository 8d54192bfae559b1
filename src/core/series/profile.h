// series_profile: the nearest window to every window.
#pragma once

#include "core/series/series_processor.h"

namespace pgp::series {

struct ProfileOptions {
  size_t length = 2;  // from 2 to kLongestWindow / the channels
  Scale scale = Scale::kZscore;
  size_t exclusion = 0;
  bool per_series = false;  // whether a window's nearest has to be of its own series
};

struct ProfileEntry {
  Position position;
  Position nearest;
  double distance;  // infinite if there is no nearest
};

// An entry for each window of `set`, by position. The nearest is one of `other`, or if that is null
// one of `set` that does not overlap it. No value may be beyond largest_value(). `is_filled` marks
// the points of `set` on which no window may begin or end, or is empty.
Buffer<ProfileEntry> profile_of(Call& call, Processors<Processor>& processors,
                                const SeriesValues& set, const SeriesValues* other,
                                const ProfileOptions& options,
                                std::span<const uint8_t> is_filled = {});

}  // namespace pgp::series
