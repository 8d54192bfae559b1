// A value of table_of: a text that holds the columns' names and types, the packed rows, and a
// signature.
//
// The rows hold values as PostgreSQL has them in memory, which nothing can check, and a user can
// edit any text. So the text is signed with a key of its connection, and none of it is read before
// the signature has been verified.
#pragma once

#include "pg/table_of/packed_rows.h"

namespace pgp::pg {

// Whether a table expression is meant as such a value, even a damaged one, and not as SQL.
bool is_table_value(std::string_view text);

// The part of a value that describes its columns.
std::string describe_columns(const std::vector<Column>& columns);

// `rows` is null if there are none. Call inside guarded().
Datum make_table_value(std::string_view description, const RowPacker* rows);

class ValueSource final : public RowSource {
 public:
  // Throws 22023 unless this connection has made `value`, of types that have not changed since. The
  // value must outlive the source.
  ValueSource(std::string_view argument, std::string_view value);

  const std::vector<Column>& columns() const override { return columns_; }
  double estimated_rows() const override { return static_cast<double>(rows_); }
  uint64_t run(Call& call, RowSink sink, std::string_view /*feed*/,
               Recording* /*recording*/) const override {
    unpack_chunks(call, chunks_, columns_, sink);
    return rows_;
  }

 private:
  std::vector<Column> columns_;
  uint64_t rows_ = 0;
  std::string_view chunks_;
};

}  // namespace pgp::pg
