// PostgreSQL's basic headers, and what differs between its versions.
#pragma once

// These standard headers come first, because postgres.h redefines names that they use, such as
// snprintf.
#include <cstdio>
#include <locale>

extern "C" {
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
}

// Declares a function that SQL can name. All other symbols stay hidden.
#define PGP_EXPORT(symbol)                                                            \
  _Pragma("GCC visibility push(default)") extern "C" { PG_FUNCTION_INFO_V1(symbol); } \
  _Pragma("GCC visibility pop") extern "C" Datum symbol([[maybe_unused]] FunctionCallInfo fcinfo)

namespace pgp::pg {

#if PG_VERSION_NUM >= 160000
template <class Function>
Function* as_walker(Function* function) {
  return function;
}
#else
// Before version 16 the tree walkers' callbacks have no prototype.
template <class Function>
auto as_walker(Function* function) {
  return reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(function));
}
#endif

}  // namespace pgp::pg
