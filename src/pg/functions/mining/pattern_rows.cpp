#include "pg/functions/mining/pattern_rows.h"

namespace pgp::pg {

std::optional<Datum> support_datum(uint64_t count, uint64_t population) {
  if (population == 0) return std::nullopt;
  return Float8GetDatum(static_cast<double>(count) / static_cast<double>(population));
}

void PatternRows::add(const Pattern& pattern) {
  const auto items = [&] { return array_.of(texts_, pattern.codes); };
  const Datum size = Int32GetDatum(pattern.codes.size());
  const Datum count = Int64GetDatum(pattern.count);
  const std::optional<Datum> support = support_datum(pattern.count, population_);
  if (family_ == Family::kItemsets) {
    results_.add(items, size, count, support);
  } else {
    results_.add(items, size, count, support, Int64GetDatum(pattern.sequences));
  }
}

void PatternRows::add_all(const PatternList& patterns) {
  results_.expect(patterns.size());
  for (size_t i = 0; i < patterns.size(); ++i) {
    patterns.prefetch(i + PatternList::kLookAhead);
    add(patterns[i]);
  }
}

}  // namespace pgp::pg
