// Where patternMatch gathers its best rows, and how it returns them.
#pragma once

#include <memory>

#include "core/match/nearest.h"
#include "pg/call/result_set.h"
#include "pg/functions/match/columns.h"

namespace pgp::pg {

// A float8[] in the current memory context. PostgreSQL may raise an error in it.
inline Datum float8_array(std::span<const double> values) {
  static_assert(FLOAT8PASSBYVAL && sizeof(Datum) == sizeof(double));
  return PointerGetDatum(construct_array(
      reinterpret_cast<Datum*>(const_cast<double*>(values.data())), static_cast<int>(values.size()),
      FLOAT8OID, sizeof(double), true, TYPALIGN_DOUBLE));
}

class MatchResults {
 public:
  static std::unique_ptr<MatchResults> make(Call& call, const ValueType& id_column, size_t k);
  virtual ~MatchResults() = default;

  // No row beyond this distance is wanted any more.
  virtual double radius() const = 0;
  // From a table with unsorted ids. If those are no integers, it needs the ties.
  virtual void take(match::Matches nearest) = 0;
  virtual void write(const IdType& id_type, ResultSet& results) = 0;
};

}  // namespace pgp::pg
