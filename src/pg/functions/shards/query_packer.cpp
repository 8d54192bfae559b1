#include "pg/functions/shards/query_packer.h"

#include <utility>

#include "pg/base/guard.h"
#include "pg/call/result_set.h"
#include "pg/functions/shards/shard_call.h"

extern "C" {
#include "utils/float.h"
#include "utils/fmgroids.h"
}

namespace pgp::pg {
namespace {

// extra_float_digits is the only style that a feature follows. The setting changes for each row,
// since query_expr runs under the caller's value, and a StyleScope would take longer than the row.
class AllDigits : Immovable {
 public:
  AllDigits() = default;
  ~AllDigits() { extra_float_digits = before_; }

 private:
  int before_ = std::exchange(extra_float_digits, 1);
};

}  // namespace

QueryPacker::QueryPacker(const std::vector<Column>& columns) : fields_(columns.size()) {
  for (size_t i = 0; i < columns.size(); ++i) {
    const ValueType& type = columns[i].type;
    printers_.push_back({TextCast(type), is_pgvector(type)});
    // A query may travel under a larger id than its own type holds.
    select_list_ +=
        concat(i > 0 ? ", " : "", "fields[", i + 1, "]::", i > 0 ? portable_name(type) : "bigint",
               " AS ", guarded([&] { return quote_identifier(columns[i].name.c_str()); }));
  }
}

std::string_view QueryPacker::pack(const Datum* values, const bool* nulls) {
  const AllDigits all_digits;
  for (size_t i = 0; i < fields_.size(); ++i) {
    if (nulls[i]) continue;
    std::string text(printers_[i].cast(values[i]));
    if (printers_[i].has_brackets) text = concat('{', text.substr(1, text.size() - 2), '}');
    fields_[i] = text_datum(text);
  }
  return guarded([&] {
    int count = static_cast<int>(fields_.size());
    int first = 1;
    const ArrayType* array = construct_md_array(fields_.data(), const_cast<bool*>(nulls), 1, &count,
                                                &first, TEXTOID, -1, false, TYPALIGN_INT);
    return OidOutputFunctionCall(F_ARRAY_OUT, PointerGetDatum(array));
  });
}

}  // namespace pgp::pg
