#pragma once

#include <memory>

#include "core/episodes/engine.h"

namespace pgp::cpu {

std::unique_ptr<episodes::Engine> make_episode_engine(Call& call);

}  // namespace pgp::cpu
