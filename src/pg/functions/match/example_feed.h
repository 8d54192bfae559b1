// Lets each parallel worker decode its rows of features and send them straight to the engine.
#pragma once

#include "pg/functions/match/example_sink.h"
#include "pg/scan/row_filter.h"

namespace pgp::pg {

// It lists the columns that the sink interns: sorted ids, labels, and nominal features.
RowFilterRecipe example_feed(uint64_t ticket, const MatchColumns& columns,
                             const ExampleSink::Options& options);

}  // namespace pgp::pg
