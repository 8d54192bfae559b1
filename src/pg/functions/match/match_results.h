// Where patternMatch gathers its best rows, and how it returns them.
#pragma once

#include <memory>

#include "core/match/match_stream.h"
#include "pg/call/result_set.h"
#include "pg/functions/match/columns.h"

namespace pgp::pg {

// The tables that it takes from are ExampleTables with unsorted ids.
class MatchResults : public match::MatchSink {
 public:
  static std::unique_ptr<MatchResults> make(Call& call, const ValueType& id_column, size_t k);

  virtual void write(const IdType& id_type, ResultSet& results) = 0;
};

}  // namespace pgp::pg
