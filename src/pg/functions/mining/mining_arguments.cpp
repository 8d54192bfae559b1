#include "pg/functions/mining/mining_arguments.h"

namespace pgp::pg {

Thresholds thresholds_argument(const Arguments& arguments) {
  const Thresholds thresholds{arguments[kMinSupport], arguments[kMinCount]};
  if (!thresholds.given() && !arguments.datum(kTopK)) {
    throw Error(ErrorCode::kInvalidArgument,
                concat(arguments.function_name(), " needs a threshold"),
                arguments.position(kTopK) >= 0 ? "Give min_support, min_count or top_k."
                                               : "Give min_support or min_count.");
  }
  return thresholds;
}

Selection selection_argument(const Arguments& arguments) {
  Selection selection;
  selection.min_size = arguments[kMinSize].value();
  selection.max_size = arguments[kMaxSize].value_or(selection.max_size);
  selection.top_k = arguments[kTopK];
  if (selection.min_size > selection.max_size) {
    throw invalid_argument(kMinSize, concat("be at most max_size (", selection.max_size, ")"),
                           selection.min_size, "Lower min_size or raise max_size.");
  }
  return selection;
}

uint32_t rule_size_argument(const Arguments& arguments) {
  const uint32_t size = arguments[kMaxSize].value_or(UINT32_MAX);
  if (size >= 2) return size;
  throw invalid_argument(kMaxSize, "be at least 2", size,
                         "It counts the antecedent and the consequent together.");
}

}  // namespace pgp::pg
