// A backend's dealings with the resident copy of an index.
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

}  // namespace pgp::pg
