// Numbering the items that are frequent on all shards together.
#pragma once

#include "core/shards/transport.h"

namespace pgp::shards {

// The frequent items of the union, on whose codes all servers agree.
struct Vocabulary {
  // In their type's order, as they travel.
  Items items;
  // The items as the caller sees them: of equal items, the bytewise smallest text.
  Items shown;
  // The code of each of the `named` items; kNoCode for one that is not frequent.
  Buffer<Code> named;
};

// Only the shards know the items' type, so each ranks all that any of them lists. Throws 42804 if
// they disagree.
Vocabulary agree_on_items(Shards& shards, uint64_t least_count, const Items& named);

}  // namespace pgp::shards
