#pragma once

#include "core/match/processor.h"

namespace pgp::cpu {

// `kernel` forces the scan or the tiled kernel wherever that can do the problem.
std::unique_ptr<match::Processor> make_match_processor(Call& call,
                                                       match::Kernel kernel = match::Kernel::kAuto);

}  // namespace pgp::cpu
