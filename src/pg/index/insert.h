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

// Call this after rows have reached the pages. PostgreSQL looks for serializable readers before an
// insert, and one that has searched since then has missed those rows too.
void check_for_missed_rows(Relation relation);

}  // namespace pgp::pg
