// What happens when the library is loaded. It may be preloaded and then forked.
#include "pg/base/settings.h"
#include "pg/cache/cache_lookup.h"
#include "pg/call/result_scan.h"
#include "pg/engine/watcher.h"
#include "pg/scan/packing_node.h"

#include "pg/base/api.h"
#include "pg/planner/nearest_scan.h"

#pragma GCC visibility push(default)
extern "C" {

PG_MODULE_MAGIC;

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
void _PG_init() {
  pgp::pg::define_settings();
  pgp::pg::open_engine_program();
  pgp::pg::register_packing_node();
  pgp::pg::register_result_scan();
  pgp::pg::register_nearest_paths();
  pgp::pg::watch_for_drops();
}
}
#pragma GCC visibility pop
