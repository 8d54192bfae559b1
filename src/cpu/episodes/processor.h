#pragma once

#include <memory>

#include "core/episodes/processor.h"

namespace pgp::cpu {

std::unique_ptr<episodes::Processor> make_episode_processor(Call& call);

}  // namespace pgp::cpu
