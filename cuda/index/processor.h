// This header is plain C++. Guard its use with `if constexpr (gpu::kBuilt)`.
#pragma once

#include <memory>

#include "core/index/processor.h"

namespace pgp::gpu {

std::unique_ptr<pgp::index::Processor> make_index_processor(Call& call);

}  // namespace pgp::gpu
