// What a store of decoded inputs must know of a read: two digests, and who may use them. See
// docs/internals/cache.md.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/base/function_ref.h"
#include "core/exec/call.h"
#include "engine/run/identity.h"
#include "pg/query/digest.h"
#include "pg/query/table_expr.h"

namespace pgp::pg {

using engine::ReadIdentity;
using engine::Scope;
using engine::SiteId;

enum class Ask { kIfCostly, kAlways };

// Empty if nothing may be kept or used, as for a volatile expression, under cache_size = 0, or for
// a role that may not read the tables. `function` is the call's own, whose fn_extra this takes.
// `layout` names the Input's class and every option that changes what the decoder makes.
//
// The version of a large table that is not vacuumed costs a good part of a read. Then, or always,
// `is_worth_it` is asked first, with the key; if it says no, the result is empty.
std::optional<ReadIdentity> identify_read(Call& call, FmgrInfo* function, const TableExpr& table,
                                          std::string_view layout, Ask ask,
                                          FunctionRef<bool(const Digest& key)> is_worth_it);

// Call it before a kept input is used. It runs a statement that stands for the read, which other
// extensions can then audit or refuse.
void audit_kept_read(const TableExpr& table);

// Call it after a read and before others can find its rows. False if a definition or a setting
// changed meanwhile, so that `identity` may not describe them.
bool still_holds(const ReadIdentity& identity, const TableExpr& table);

}  // namespace pgp::pg
