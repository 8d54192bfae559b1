// What a backend knows of the decoded rows of a matching function's table expression.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/match/feature_table.h"
#include "core/match/metric.h"
#include "pg/types/dictionary.h"

namespace pgp::pg {

// A cached table meets other metrics and patterns, so the metadata has what their errors would
// name.
struct FeatureMetadata {
  struct Negative {
    std::string id;
    double value;
  };

  // Throws 22000 if the metric refuses one of the values. Returns how many rows it leaves out for
  // having no shares.
  size_t check_for(const match::MetricOptions& options, std::string_view argument) const;

  bool is_double = false;
  uint32_t width = 0;
  size_t incomplete_rows = 0;  // that were kept
  // The distinct ids, if they are no integers and were sorted. The table has their codes.
  std::optional<Dictionary> sorted_ids;
  std::optional<Dictionary> labels;
  std::vector<Dictionary> nominal_values;
  // For each numeric column; nothing for arrays that are all NULL.
  std::vector<std::optional<size_t>> column_widths;

  std::string first_id;
  std::optional<Negative> first_negative;
  size_t zero_rows = 0;
};

inline constexpr std::string_view kNullFeature = "a NULL feature";
inline constexpr std::string_view kNoShares = "features that sum to 0";

// What stands for an id in a table that does not sort its ids: an integer, the bits of another
// value that is passed by value, or the offset of its image.
int64_t unsorted_id(match::FeatureTable& table, const ValueType& type, Datum id);

// `other` is what has the expected number, as in "the pattern".
Error wrong_width(std::string_view argument, std::string_view id, size_t features,
                  std::string_view other, size_t expected, bool are_bits);
// Throws 54000 beyond kMaxFeatures. `holder` is what has them.
void check_feature_limit(std::string_view holder, size_t features, bool are_bits);

}  // namespace pgp::pg
