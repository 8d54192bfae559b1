#pragma once

#include "core/episodes/processor.h"
#include "cuda/common/families.h"
#include "cuda/episodes/processor.h"

namespace pgp::gpu::episodes {

// Fills in what `wanted` leaves open.
EpisodeTuning tune(const EpisodeTuning& wanted, const LogView& view, const Candidates& candidates);

}  // namespace pgp::gpu::episodes
