// series_profile: the nearest window to every window.
#pragma once

#include "core/series/series_processor.h"

namespace pgp::series {

struct ProfileOptions {
  size_t length = 2;  // from 2 to kLongestWindow
  Scale scale = Scale::kZscore;
  size_t exclusion = 0;
};

struct ProfileEntry {
  Position position;
  Position nearest;
  double distance;  // infinite if there is no nearest
};

// An entry for each window of `set`, by position. The nearest is one of `other`, or if that is null
// one of `set` that does not overlap it. No value may be beyond largest_value().
Buffer<ProfileEntry> profile_of(Call& call, Processors<Processor>& processors, const SeriesSet& set,
                                const SeriesSet* other, const ProfileOptions& options);

}  // namespace pgp::series
