#include "pg/functions/mining/item_remarks.h"

#include <algorithm>

extern "C" {
#include "utils/jsonb.h"
}

namespace pgp::pg {
namespace {

std::string_view noun_of(Family family) { return family == Family::kItemsets ? "item" : "event"; }

// A scalar is stored as an array of one, with a flag.
bool is_jsonb_array(Datum value) {
  const auto header = load_unaligned<uint32>(varlena_bytes(value).data());
  return (header & (JB_FARRAY | JB_FSCALAR)) == JB_FARRAY;
}

}  // namespace

void notice_odd_items(SqlCall& call, Family family, const ValueList& items, bool are_elements) {
  if (items.type().oid == JSONBOID && any_value(call, items, is_jsonb_array)) {
    call.remark(
        {.message = concat("each jsonb array counts as a single ", noun_of(family)),
         .hint = "To mine its elements, select ARRAY(SELECT jsonb_array_elements_text(...))."});
  }
  if (items.type().oid == BOOLOID && are_elements) {
    call.remark(
        {.message = concat("the elements of a boolean[] give only the ", noun_of(family),
                           "s true and false"),
         .hint = "To mine the positions that are true, select array_positions(..., true)."});
  }
}

Remark absent_item_remark(Family family, std::string_view argument, std::string_view first,
                          size_t count, std::string_view input) {
  return {.message = concat(argument, " names the ", noun_of(family), " ", pg::quoted(first),
                            count > 1 ? concat(" and ", count - 1, " more") : "", ", which ", input,
                            " does not have"),
          .hint = "Write it as the table does: letter case and spaces may matter."};
}

Buffer<Code> find_named(SqlCall& call, Family family, const Dictionary& known,
                        std::span<const std::string> texts, std::string_view argument) {
  Buffer<Code> codes = known.find(call, texts, argument);
  const auto absent = std::ranges::count(codes, kNoCode);
  if (absent == 0) return codes;
  const std::string& first = texts[std::ranges::find(codes, kNoCode) - codes.begin()];
  call.remark(absent_item_remark(family, argument, first, absent));
  return codes;
}

}  // namespace pgp::pg
