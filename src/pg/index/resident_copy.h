// A backend's dealings with the engine's copy of an index: keeping it current, and searching it.
#pragma once

#include "pg/call/backend_call.h"
#include "pg/index/row_reader.h"

namespace pgp::pg {

// Candidates for each of the query's patterns, from a copy that is first brought up to `meta` at
// least. Nothing for those that no copy can serve.
std::vector<std::optional<index::Candidates>> search_copy(BackendCall& call, RowReader& reader,
                                                          const VersionedMeta& meta,
                                                          const match::MetricOptions& options,
                                                          size_t width, engine::IndexQuery query);

// Loads the copy for the commonest width, and returns the index's rows. Throws 53200 if it cannot.
uint64_t load_copy(BackendCall& call, RowReader& reader, match::Metric metric);

}  // namespace pgp::pg
