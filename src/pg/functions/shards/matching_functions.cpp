// cluster_patternMatch and cluster_knn_join. The shards run the plain functions.
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/shards/matching.h"
#include "pg/base/guard.h"
#include "pg/call/result_set.h"
#include "pg/functions/match/feature_input.h"
#include "pg/functions/match/match_arguments.h"
#include "pg/functions/shards/proxy_transport.h"
#include "pg/query/table_expr.h"

extern "C" {
#include "utils/float.h"
}

namespace pgp::pg {
namespace {

// The queries of cluster_knn_join travel as texts of arrays, with an element for each column.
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

// extra_float_digits is the only style that a feature follows. The setting changes for each row,
// since query_expr runs under the caller's value, and a StyleScope would take longer than the row.
class AllDigits : Immovable {
 public:
  AllDigits() = default;
  ~AllDigits() { extra_float_digits = before_; }

 private:
  int before_ = std::exchange(extra_float_digits, 1);
};

QueryPacker::QueryPacker(const std::vector<Column>& columns) : fields_(columns.size()) {
  for (size_t i = 0; i < columns.size(); ++i) {
    const ValueType& type = columns[i].type;
    printers_.push_back({TextCast(type), is_pgvector(type)});
    // A query may travel under a larger id than its own type holds.
    select_list_ +=
        concat(i > 0 ? ", " : "", "fields[", i + 1, "]::", i > 0 ? portable_name(type) : "bigint",
               " AS ", guarded([&] { return quote_identifier(columns[i].name.c_str()); }));
  }
}

std::string_view QueryPacker::pack(const Datum* values, const bool* nulls) {
  const AllDigits all_digits;
  for (size_t i = 0; i < fields_.size(); ++i) {
    if (nulls[i]) continue;
    std::string text(printers_[i].cast(values[i]));
    if (printers_[i].has_brackets) text = concat('{', text.substr(1, text.size() - 2), '}');
    fields_[i] = text_datum(text);
  }
  return guarded([&] {
    int count = static_cast<int>(fields_.size());
    int first = 1;
    const ArrayType* array = construct_md_array(fields_.data(), const_cast<bool*>(nulls), 1, &count,
                                                &first, TEXTOID, -1, false, TYPALIGN_INT);
    return OidOutputFunctionCall(F_ARRAY_OUT, PointerGetDatum(array));
  });
}

// The start of a query that packs patternMatch's rows in the format of core/shards/matching.h.
constexpr const char* kMatches = R"(SELECT pg_catalog.string_agg(
  pg_catalog.byteacat(pg_catalog.int8send(id), pg_catalog.float8send(distance)), '') FROM)";

// The start of a query that calls knn_join for each round of the request, with that round's queries
// in a setting. Without queries there is still one round, which checks the table expression.
std::string join_for_each_round() {
  return concat(R"(SELECT pg_catalog.string_agg(
    pg_catalog.byteacat(pg_catalog.int8send(pg_catalog.length(matches)), matches), '')
  FROM (SELECT number, pg_catalog.set_config('patterns_cluster.queries', coalesce(queries, ''), true)
        FROM (SELECT pg_catalog.generate_series(1, greatest(pg_catalog.cardinality(rounds), 1)),
                     pg_catalog.unnest(rounds)
              FROM pg_catalog.string_to_array()",
                kRequest, ", ", literal_of(shards::kRoundSeparator), R"() AS rounds)
             AS round (number, queries) OFFSET 0) AS round,
       LATERAL (SELECT coalesce(pg_catalog.string_agg(pg_catalog.byteacat(
         pg_catalog.int8send(query_id),
         pg_catalog.byteacat(pg_catalog.int8send(id), pg_catalog.float8send(distance))), ''), '')
       FROM)");
}

// The shards tell only how many rows they left out.
std::string_view why_skipped(const match::MetricInfo& metric) {
  if (metric.is_mixed) return "a NULL id";
  return metric.needs_shares() ? "a NULL id, a NULL feature or a sum of 0" : "a NULL id or feature";
}

// Refuses what needs a statistic of the whole table.
void check_shardable(const Arguments& arguments, const match::MetricOptions& options) {
  const auto refusal = [](const std::string& what, std::string hint) {
    return Error(ErrorCode::kNotSupported, concat(what, " is not supported on a cluster"),
                 std::move(hint));
  };
  if (options.scale != match::Scale::kNone) {
    throw refusal(concat("scale ", pg::quoted(arguments.text(kScale).value_or(""))),
                  "Each shard would fit its own. Scale the features in both table expressions.");
  }
  if (options.metric == match::Metric::kGower) {
    throw refusal(R"(metric "gower")",
                  "Each shard would use its own ranges. Use mixed_euclidean on scaled features.");
  }
  if (options.metric == match::Metric::kMixedEuclidean &&
      options.missing == match::Missing::kImpute) {
    throw refusal(
        "imputing",
        "Each shard would use its own means. Pass missing => 'skip', or fill NULLs with coalesce.");
  }
}

// Decodes each query as knn_join does, for its errors, and packs those that can take part.
class PackedQueries {
 public:
  PackedQueries(SqlCall& call, const MatchColumns& columns, const match::MetricOptions& options)
      : packer_(columns.source.columns()) {
    const auto decoder = Decoder::make(
        roles_of(columns, {.keeps_incomplete = match::info_of(options.metric).is_mixed}), &call);
    Decoded& row = decoder->decoded;
    call.read(columns.source, [&](const Datum* values, const bool* nulls) {
      decoder->clear_slice({});
      row.features.zero_rows = 0;
      decoder->decode(values, nulls);
      if (row.slice.features->count() >
          row.features.check_for(options, columns.source.argument())) {
        queries_.ids.push_back(columns.types[0].integer(values[0]));
        queries_.arrays.push_back(packer_.pack(values, nulls));
      } else {
        ++skipped_rows_;
      }
    });
    notice_vector_texts(call, columns, decoder->finish({}));
  }

  const shards::Queries& queries() const { return queries_; }
  uint64_t skipped_rows() const { return skipped_rows_; }

  // SQL for the table expression that gives a shard the queries of a round. The round's number is
  // part of it, so that the cache cannot take one round's queries for another's.
  std::string query_expr() const {
    const std::string query =
        concat("SELECT ", packer_.select_list(),
               " FROM (SELECT pg_catalog.unnest(pg_catalog.string_to_array("
               "pg_catalog.current_setting('patterns_cluster.queries'), ",
               literal_of(shards::kQuerySeparator),
               "))::pg_catalog.text[] OFFSET 0) AS query (fields) WHERE 0 OPERATOR(pg_catalog.<) ");
    return concat("pg_catalog.concat(", literal_of(query), ", round.number)");
  }

 private:
  QueryPacker packer_;

  shards::Queries queries_;
  uint64_t skipped_rows_ = 0;
};

}  // namespace

PGP_FUNCTION(cluster_pattern_match, on_shards(kPatternMatch)) {
  check_remote_table_expr(arguments);
  const match::MetricOptions options = pattern_metric_options(arguments);
  const match::Goal goal = pattern_goal(arguments);
  pattern_argument(arguments, options);

  ProxyTransport transport(call,
                           {kMatches, kPatternMatch.name, passed_to(kPatternMatch, arguments)});
  const uint64_t skipped = call.timed([&] {
    return shards::match_pattern(call, transport, goal.k, [&](const shards::Match& match) {
      call.results().add(Int64GetDatum(match.id), Float8GetDatum(match.distance));
    });
  });
  call.skip_rows(why_skipped(match::info_of(options.metric)), skipped);
}

PGP_FUNCTION(cluster_knn_join, on_shards(kKnnJoin)) {
  check_remote_table_expr(arguments);
  const TableExpr queries(arguments, kQueryExpr);
  const match::MetricOptions options = metric_options(arguments);
  const match::MetricInfo& metric = match::info_of(options.metric);
  const match::Goal goal = knn_goal(arguments);
  check_shardable(arguments, options);
  const MatchColumns columns(queries, IdType(arguments), Outcome::kNone, metric);
  const PackedQueries packed(call, columns, options);

  const std::string passed =
      concat(passed_to(kKnnJoin, arguments), ", query_expr => ", packed.query_expr());
  ProxyTransport transport(call,
                           {join_for_each_round(), kKnnJoin.name, passed, ") AS joined (matches)"});
  const uint64_t skipped = call.timed([&] {
    return shards::join(call, transport, packed.queries(), goal, !arguments.datum(kK),
                        [&](const shards::Match& match) {
                          call.results().add(Int64GetDatum(match.query_id), Int64GetDatum(match.id),
                                             Int64GetDatum(match.rank),
                                             Float8GetDatum(match.distance));
                        });
  });
  call.skip_rows(why_skipped(metric), packed.skipped_rows() + skipped);
}

}  // namespace pgp::pg
