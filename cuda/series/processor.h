// This header is plain C++. Guard its use with `if constexpr (gpu::kBuilt)`.
#pragma once

#include <memory>

#include "core/series/processor.h"

namespace pgp::gpu {

std::unique_ptr<pgp::series::Processor> make_series_processor(Call& call);

}  // namespace pgp::gpu
