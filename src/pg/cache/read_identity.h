// What a store of decoded inputs must know of a read: two digests, and who may use them. See
// docs/internals/cache.md.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/base/function_ref.h"
#include "core/exec/call.h"
#include "pg/query/digest.h"
#include "pg/query/table_expr.h"

namespace pgp::pg {

// One execution of one place in a statement. Unique within a connection.
using SiteId = uint64_t;

// How long an entry can be of use. The digests alone keep everyone else from finding it.
enum class Scope : uint8_t {
  kServer,      // to any connection of this server
  kConnection,  // until this connection ends
  kStatement,   // until its site ends
};

// Two reads with equal keys and equal versions give the same input. An entry replaces one with the
// same key and another version.
struct ReadIdentity {
  // What is read: the database, the role, the layout, the query, its parameters and stable values.
  Digest key;
  // From what state: the catalog objects that the query depends on, and its tables' token.
  Digest version;
  Scope scope;
  SiteId site;  // 0 unless the scope is kStatement
};

// Empty if nothing may be kept, as for a volatile expression or under cache_size = 0. `function`
// is the call's own, whose fn_extra this takes. `layout` names the Input's class and every option
// that changes what the decoder makes. It may be called before the read or after it.
//
// The version of a large table that is not vacuumed costs a good part of a read. Only then is
// `is_worth_it` asked, with the key; if it says no, the result is empty. So a caller that holds
// nothing under that key can put the cost off until it has something to keep.
std::optional<ReadIdentity> identify_read(Call& call, FmgrInfo* function, const TableExpr& table,
                                          std::string_view layout,
                                          FunctionRef<bool(const Digest& key)> is_worth_it);
std::optional<ReadIdentity> identify_read(Call& call, FmgrInfo* function, const TableExpr& table,
                                          std::string_view layout);

// Call it on every hit, before anything is returned. Raises the error that running the query would
// for a lack of privileges.
void check_privileges(const ReadIdentity& identity, const TableExpr& table);

// Call it after a read and before others can find its rows. False if a definition or a setting
// changed meanwhile, so that `identity` may not describe them.
bool still_holds(const ReadIdentity& identity, const TableExpr& table);

// `hook` hears of the end of each site that an identity has named. It is called while PostgreSQL
// frees memory, also during an abort, so it must not wait long or raise an error.
void set_site_end_hook(void (*hook)(SiteId) noexcept);

}  // namespace pgp::pg
