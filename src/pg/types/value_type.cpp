#include "pg/types/value_type.h"

#include "pg/call/arguments.h"

extern "C" {
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
}

namespace pgp::pg {

ValueType ValueType::of(Oid type, Oid collation) {
  return guarded([&] {
    ValueType result{getBaseType(type), collation, {}};
    get_typlenbyvalalign(result.oid, &result.storage.length, &result.storage.by_value,
                         &result.storage.alignment);
    return result;
  });
}

std::optional<ValueType> ValueType::element() const {
  const Oid element_type = guarded([&] { return get_element_type(oid); });
  if (element_type == InvalidOid) return std::nullopt;
  return of(element_type, collation);
}

std::string ValueType::name() const {
  return guarded([&] { return format_type_be(oid); });
}

char ValueType::category() const {
  char category = 0;
  bool is_preferred = false;
  guarded([&] { get_type_category_preferred(oid, &category, &is_preferred); });
  return category;
}

ValueType ValueType::with_fields_of(Datum row) const {
  const HeapTupleHeaderData* header = guarded([&] { return DatumGetHeapTupleHeader(row); });
  ValueType shaped = *this;
  shaped.row_type = HeapTupleHeaderGetTypeId(header);
  shaped.row_modifier = HeapTupleHeaderGetTypMod(header);
  return shaped;
}

Datum ValueType::parse(std::string_view text, ErrorCode code, std::string_view source) const {
  try {
    return guarded([&] {
      Oid function = InvalidOid;
      Oid parameter = InvalidOid;
      getTypeInputInfo(oid, &function, &parameter);
      return OidInputFunctionCall(function, pnstrdup(text.empty() ? "" : text.data(), text.size()),
                                  row_type != InvalidOid ? row_type : parameter, row_modifier);
    });
  } catch (const PostgresError&) {
    const ErrorData* cause = guarded(CopyErrorData);
    const int category = ERRCODE_TO_CATEGORY(cause->sqlerrcode);
    const bool has_nested_row = oid == RECORDOID && category == ERRCODE_FEATURE_NOT_SUPPORTED;
    if (!has_nested_row && category != ERRCODE_DATA_EXCEPTION &&
        category != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION) {
      throw;
    }
    // One error replaces the other, so the transaction still aborts.
    FlushErrorState();
    throw Error(code, concat(source, " holds ", pg::quoted(text), ", which is no valid ", name()),
                has_nested_row ? "A row within a row cannot be named. Cast the column to text."
                               : "Write it as a value of the table's column.",
                concat(cause->message, "."));
  }
}

TextCast::TextCast(const ValueType& type) {
  guarded([&] {
    // An expression, and not a direct call, so that the right to run the cast is checked.
    CaseTestExpr* input = makeNode(CaseTestExpr);
    input->typeId = type.oid;
    input->typeMod = -1;
    input->collation = type.collation;
    Node* cast = coerce_to_target_type(nullptr, as_node(input), type.oid, TEXTOID, -1,
                                       COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
    assign_expr_collations(nullptr, cast);
    cast_ = ExecInitExpr(reinterpret_cast<Expr*>(cast), nullptr);
    context_ = CreateStandaloneExprContext();
  });
}

std::string_view TextCast::operator()(Datum value) const {
  context_->caseValue_datum = value;
  context_->caseValue_isNull = false;
  bool is_null = false;
  const Datum text = guarded([&] {
    // One row of a result may need millions of casts.
    CHECK_FOR_INTERRUPTS();
    return ExecEvalExpr(cast_, context_, &is_null);
  });
  if (is_null) {
    throw Error(ErrorCode::kBadValue, "the cast of a value to text gave NULL",
                "Cast the column to text in the table expression.");
  }
  return varlena_bytes(text);
}

}  // namespace pgp::pg
