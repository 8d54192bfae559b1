// Adding rows to an index, which needs neither the engine nor the GPU.
#pragma once

#include <span>

#include "pg/index/pages.h"

namespace pgp::pg {

struct Placed {
  size_t count;      // of the chunks
  BlockNumber page;  // of the last
};

// Writes at least the first chunk, or none if it raises one of PostgreSQL's errors.
Placed put_chunks(Relation relation, std::span<const std::string_view> chunks);

}  // namespace pgp::pg
