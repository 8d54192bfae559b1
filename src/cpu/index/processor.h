#pragma once

#include <memory>

#include "core/index/processor.h"

namespace pgp::cpu {

std::unique_ptr<pgp::index::Processor> make_index_processor(Call& call);

}  // namespace pgp::cpu
