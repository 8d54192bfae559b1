// The headers of PostgreSQL that most files need.
#pragma once

// These standard headers come first, because postgres.h redefines names that they use, such as
// snprintf.
#include <cstdio>
#include <locale>

extern "C" {
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "tcop/tcopprot.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
}

namespace pgp::pg {

// Where a value that is passed by reference lies. DatumGetPointer() gives a void* from version 19.
inline char* start_of(Datum value) { return static_cast<char*>(DatumGetPointer(value)); }

}  // namespace pgp::pg

// Declares a function that SQL can name. All other symbols stay hidden.
#define PGP_EXPORT(symbol)                                                            \
  _Pragma("GCC visibility push(default)") extern "C" { PG_FUNCTION_INFO_V1(symbol); } \
  _Pragma("GCC visibility pop") extern "C" Datum symbol([[maybe_unused]] FunctionCallInfo fcinfo)
