// Notices about items and events that are probably not what the caller meant.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "pg/call/sql_call.h"
#include "pg/functions/mining/pattern_rows.h"
#include "pg/types/dictionary.h"

namespace pgp::pg {

// A NOTICE if the items are the elements of a boolean[], or if one is a jsonb array.
void notice_odd_items(SqlCall& call, Family family, const ValueList& items, bool are_elements);

// `argument` names `first`, and `count` in all, which `input` lacks.
Remark absent_item_remark(Family family, std::string_view argument, std::string_view first,
                          size_t count, std::string_view input = "table_expr");

// The code of each of the texts in `argument`. Those that `known` lacks get kNoCode and a NOTICE.
// Throws 22023 if the type cannot read one.
Buffer<Code> find_named(SqlCall& call, Family family, const Dictionary& known,
                        std::span<const std::string> texts, std::string_view argument);

}  // namespace pgp::pg
