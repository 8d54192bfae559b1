// What the calls of one backend share.
#pragma once

#include "core/exec/resources.h"
#include "engine/run/device_choice.h"

namespace pgp::pg {

struct Backend : Immovable {
  Resources resources;
  engine::SharedGpu gpu{resources};
};

// Made at its first use, which must come after the fork.
Backend& backend();

}  // namespace pgp::pg
