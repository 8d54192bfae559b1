// The rows of a function that returns itemsets or episodes with their counts.
#pragma once

#include "core/mining/pattern_list.h"
#include "pg/call/sql_call.h"
#include "pg/types/texts.h"

namespace pgp::pg {

enum class Family { kItemsets, kEpisodes };

inline constexpr const char* kItemsetColumns =
    "itemset text[], size int, count bigint, support float8";
inline constexpr const char* kEpisodeColumns =
    "episode text[], size int, count bigint, support float8, sequences bigint";

class PatternRows {
 public:
  // A pattern's codes are positions in `items`.
  PatternRows(SqlCall& call, Family family, const ValueList& items, uint64_t population)
      : results_(call.results()), family_(family), texts_(items), population_(population) {}

  void add(const Pattern& pattern) {
    const auto items = [&] { return array_.of(texts_, pattern.codes); };
    const Datum size = Int32GetDatum(pattern.codes.size());
    const Datum count = Int64GetDatum(pattern.count);
    const std::optional<Datum> support = float8_or_null(ratio(pattern.count, population_));
    if (family_ == Family::kItemsets) {
      results_.add(items, size, count, support);
    } else {
      results_.add(items, size, count, support, Int64GetDatum(pattern.sequences));
    }
  }

  void add_all(const PatternList& patterns) {
    results_.expect(patterns.size());
    for (size_t i = 0; i < patterns.size(); ++i) {
      patterns.prefetch(i + PatternList::kLookAhead);
      add(patterns[i]);
    }
  }

 private:
  ResultSet& results_;
  Family family_;
  Texts texts_;
  TextArray array_;
  uint64_t population_;
};

}  // namespace pgp::pg
