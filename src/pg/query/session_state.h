// What a query's meaning may follow, apart from its text and its tables' rows. Call these inside
// guarded().
#pragma once

#include <cstdint>

#include "pg/query/digest.h"

namespace pgp::pg {

// How many changes of the catalogs this backend has heard of since the first call.
uint64_t catalog_changes();

// The settings that the functions and types of the allowlist may follow, such as TimeZone.
void add_format_settings(Hasher& hasher);

// A digest of the format settings, the role, and the settings that the parser and the planner
// follow.
Digest planning_settings();

// Adds what the active snapshot sees.
void add_snapshot(Hasher& hasher);

// All that a stable expression may follow: the client's statement, the snapshot, the role, every
// setting and the catalogs.
Digest this_moment();

}  // namespace pgp::pg
