#pragma once

#include "cuda/episodes/processor.h"

namespace pgp::gpu::episode {

// Fills in what `wanted` leaves open.
EpisodeTuning tune(const EpisodeTuning& wanted, const episodes::LogView& view,
                   const episodes::Candidates& candidates);

}  // namespace pgp::gpu::episode
