#pragma once

#include "core/match/engine.h"

namespace pgp::cpu {

// `kernel` forces the scan or the tiled kernel wherever that can do the problem.
std::unique_ptr<match::Engine> make_match_engine(Call& call,
                                                 match::Kernel kernel = match::Kernel::kAuto);

}  // namespace pgp::cpu
