// The queries of cluster_knn_join travel as texts of arrays, with an element for each column.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pg/query/table_expr.h"

namespace pgp::pg {

class QueryPacker {
 public:
  explicit QueryPacker(const std::vector<Column>& columns);

  // The result lies in the current memory context.
  std::string_view pack(const Datum* values, const bool* nulls);
  // Turns such an array, named `fields`, back into the row.
  const std::string& select_list() const { return select_list_; }

 private:
  struct Printer {
    TextCast cast;
    bool has_brackets;
  };

  std::vector<Printer> printers_;
  std::vector<Datum> fields_;
  std::string select_list_;
};

}  // namespace pgp::pg
