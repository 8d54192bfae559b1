// The rows of a function that returns itemsets or episodes with their counts.
#pragma once

#include "core/mining/pattern_list.h"
#include "pg/call/sql_call.h"
#include "pg/types/texts.h"

namespace pgp::pg {

enum class Family { kItemsets, kEpisodes };

// NULL for an empty population.
std::optional<Datum> support_datum(uint64_t count, uint64_t population);

class PatternRows {
 public:
  // A pattern's codes are positions in `items`.
  PatternRows(SqlCall& call, Family family, const ValueList& items, uint64_t population)
      : results_(call.results()), family_(family), texts_(items), population_(population) {}

  void add(const Pattern& pattern);
  void add_all(const PatternList& patterns);

 private:
  ResultSet& results_;
  Family family_;
  Texts texts_;
  TextArray array_;
  uint64_t population_;
};

}  // namespace pgp::pg
