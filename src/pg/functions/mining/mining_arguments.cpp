#include "pg/functions/mining/mining_arguments.h"

namespace pgp::pg {

Thresholds thresholds_argument(const Arguments& arguments) {
  const Thresholds thresholds{arguments.number("min_support"), arguments.positive("min_count")};
  if (const auto support = thresholds.min_support; support && (*support <= 0 || *support > 1)) {
    throw invalid_argument("min_support", "be above 0 and at most 1", *support,
                           "It is a share, such as 0.01. For a count, use min_count.");
  }
  if (!thresholds.given() && !arguments.datum("top_k")) {
    throw Error(ErrorCode::kInvalidArgument,
                concat(arguments.function_name(), " needs a threshold"),
                arguments.position("top_k") >= 0 ? "Give min_support, min_count or top_k."
                                                 : "Give min_support or min_count.");
  }
  return thresholds;
}

Selection selection_argument(const Arguments& arguments) {
  Selection selection;
  selection.min_size = arguments.positive("min_size").value_or(selection.min_size);
  selection.max_size = arguments.positive("max_size").value_or(selection.max_size);
  selection.top_k = arguments.positive("top_k");
  if (selection.min_size > selection.max_size) {
    throw invalid_argument("min_size", concat("be at most max_size (", selection.max_size, ")"),
                           selection.min_size, "Lower min_size or raise max_size.");
  }
  return selection;
}

uint32_t rule_size_argument(const Arguments& arguments) {
  const uint32_t size = arguments.positive("max_size").value_or(UINT32_MAX);
  if (size < 2) {
    throw invalid_argument("max_size", "be at least 2", size,
                           "It counts the antecedent and the consequent together.");
  }
  return size;
}

double min_confidence_argument(const Arguments& arguments) {
  const double confidence = arguments.number("min_confidence").value_or(0.8);
  if (confidence < 0 || confidence > 1) {
    throw invalid_argument("min_confidence", "lie between 0 and 1", confidence,
                           "It is a share, such as 0.8.");
  }
  return confidence;
}

}  // namespace pgp::pg
