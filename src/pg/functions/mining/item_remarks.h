// Notices about items and events that are probably not what the caller meant.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "pg/call/sql_call.h"
#include "pg/functions/mining/pattern_rows.h"
#include "pg/types/dictionary.h"
#include "pg/types/value_watch.h"

namespace pgp::pg {

// Finds a jsonb array among values of this type.
ValueWatch watch_for_jsonb_arrays(const ValueType& item);
Remark jsonb_array_remark(Family family);
// For a column of type boolean[].
Remark boolean_array_remark(Family family);

// `argument` names `first`, and `count` in all, which `input` lacks.
Remark absent_item_remark(Family family, std::string_view argument, std::string_view first,
                          size_t count, std::string_view input = "table_expr");

// The code of each of the texts in `argument`. Those that `known` lacks get kNoCode and a NOTICE.
// Throws 22023 if the type cannot read one.
Buffer<Code> find_named(SqlCall& call, Family family, const Dictionary& known,
                        std::span<const std::string> texts, std::string_view argument);

}  // namespace pgp::pg
