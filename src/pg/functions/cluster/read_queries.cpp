// Runs the query_expr of cluster_knn_join on the coordinator, and packs its rows for the shards.
#include "pg/call/sql_call.h"
#include "pg/functions/cluster/portable_type.h"
#include "pg/functions/match/columns.h"
#include "pg/functions/match/match_arguments.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace pgp::pg {
namespace {

// Collects each row as the text of a text[].
class QuerySink : public RowSink {
 public:
  explicit QuerySink(const std::vector<ValueType>& types)
      : rows_(guarded([] { return initArrayResult(TEXTOID, CurrentMemoryContext, false); })),
        fields_(types.size()) {
    for (const ValueType& type : types) printers_.push_back({TextCast(type), is_pgvector(type)});
  }

  void row(const Datum* values, const bool* nulls) override {
    for (size_t i = 0; i < fields_.size(); ++i) {
      if (nulls[i]) continue;
      std::string text(printers_[i].cast(values[i]));
      if (printers_[i].has_brackets) text = concat('{', text.substr(1, text.size() - 2), '}');
      fields_[i] = text_datum(text);
    }
    guarded([&] {
      int count = static_cast<int>(fields_.size());
      int first = 1;
      const ArrayType* array = construct_md_array(fields_.data(), const_cast<bool*>(nulls), 1,
                                                  &count, &first, TEXTOID, -1, false, TYPALIGN_INT);
      const char* text = OidOutputFunctionCall(F_ARRAY_OUT, PointerGetDatum(array));
      accumArrayResult(rows_, CStringGetTextDatum(text), false, TEXTOID, rows_->mcontext);
    });
  }

  Datum finish() {
    return guarded([&] { return makeArrayResult(rows_, CurrentMemoryContext); });
  }

 private:
  struct Printer {
    TextCast cast;
    bool has_brackets;
  };

  ArrayBuildState* rows_;
  std::vector<Printer> printers_;
  std::vector<Datum> fields_;
};

// Turns a row's array, named `fields`, back into the row.
std::string select_list(const std::vector<Column>& columns) {
  std::string list;
  for (size_t i = 0; i < columns.size(); ++i) {
    list += concat(i > 0 ? ", " : "", "fields[", i + 1, "]::", portable_name(columns[i].type),
                   " AS ", guarded([&] { return quote_identifier(columns[i].name.c_str()); }));
  }
  return list;
}

}  // namespace

PGP_FUNCTION(cluster_read_queries) {
  const TableExpr queries(call.arguments(), "query_expr");
  const match::Metric metric = metric_options(call.arguments(), match::Metric::kL2).metric;
  const MatchColumns columns(queries, IdType(call.arguments()), Outcome::kNone,
                             match::info_of(metric));
  QuerySink sink(columns.types);
  call.read(queries, sink);
  call.results().add(sink.finish(), text_datum(select_list(queries.columns())));
}

}  // namespace pgp::pg
