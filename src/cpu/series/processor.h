#pragma once

#include <memory>

#include "core/series/processor.h"

namespace pgp::cpu {

std::unique_ptr<pgp::series::Processor> make_series_processor(Call& call);

}  // namespace pgp::cpu
