// The decoded rows of a matching function's table expression.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/match/feature_table.h"
#include "core/match/metric.h"
#include "pg/types/dictionary.h"

namespace pgp::pg {

// A cached table meets other metrics and patterns, so it remembers what their errors would name.
class ExampleTable : public match::FeatureTable {
 public:
  struct Negative {
    std::string id;
    double value;
  };

  size_t bytes() const override;

  // Throws 22000 if the metric refuses one of the values. Returns how many rows it leaves out for
  // having no shares.
  size_t check_for(const match::MetricOptions& options, std::string_view argument) const;

  // For ids that are no integers, either each row's own or, once they are sorted, the distinct
  // ones. `ids` then holds positions in these.
  std::optional<ValueList> unsorted_ids;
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

// `other` is what has the expected number, as in "the pattern".
Error wrong_width(std::string_view argument, std::string_view id, size_t features,
                  std::string_view other, size_t expected);
// Throws 54000 beyond kMaxFeatures. `holder` is what has them.
void check_feature_limit(std::string_view holder, size_t features);

}  // namespace pgp::pg
