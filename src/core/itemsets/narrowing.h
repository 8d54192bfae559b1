// Dropping the baskets and items that can no longer matter.
#pragma once

#include <memory>

#include "core/itemsets/processor.h"

namespace pgp::itemsets {

// Makes bitmaps of just the rows that `batch` names, without the baskets that hold none of its
// prefixes. The new bitmaps serve the batch, whose rows are renumbered, and all that extends it.
// Returns null and leaves the batch alone if making them would not pay.
std::shared_ptr<Bitmaps> narrow(const Context& context, const Bitmaps& bitmaps, Batch& batch,
                                Place place);

}  // namespace pgp::itemsets
