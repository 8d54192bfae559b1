// The search for sparse data. Each node scans just the baskets that hold it, as lists of items, in
// the manner of LCM. A node whose baskets turn out to be dense goes on over bitmaps.
#pragma once

#include "core/itemsets/processor.h"
#include "core/itemsets/root.h"
#include "core/itemsets/visitor.h"

namespace pgp::itemsets {

void search_by_projection(const Context& context, const Root& root, Visitors& visitors);

}  // namespace pgp::itemsets
