// Search.
#pragma once

#include "core/itemsets/processor.h"
#include "core/itemsets/root.h"
#include "core/itemsets/visitor.h"

namespace pgp::itemsets {

void search(const Context& context, const Root& root, Visitors& visitors);

}  // namespace pgp::itemsets
