// The C functions that only the script of pg_patterns_cluster 0.1.0 names. A database uses them
// until its ALTER EXTENSION UPDATE.
#include "pg/functions/cluster/mining_functions.h"
#include "pg/functions/cluster/proxy.h"
#include "pg/functions/cluster/query_packer.h"
#include "pg/functions/match/columns.h"
#include "pg/functions/match/match_arguments.h"

namespace pgp::pg {
namespace {

// That script's exchange() returns all replies in one array, whatever their size.
class ArrayTransport : public cluster::Transport {
 public:
  ArrayTransport(SqlCall& call, const ShardCall& shard_call)
      : cluster_(call.arguments()),
        call_(concat(shard_call.function, "(", shard_call.arguments, ", ",
                     passed_on(call.arguments(), {"params"}), ")")) {}

  size_t shard_count() const override { return cluster_.schemas.size(); }

  std::vector<cluster::Reply> exchange(std::string_view /*common*/,
                                       std::span<const cluster::Writer> own,
                                       uint64_t max_results) override {
    const Scratch scratch;
    const InContext in_scratch(scratch);
    std::vector<std::string_view> requests;
    for (const cluster::Writer& request : own) requests.push_back(request.view());
    std::vector<cluster::Reply> replies;
    for_each_row("SELECT pg_catalog.unnest(patterns_cluster.exchange($1, $2, $3, $4))",
                 {cluster_.shards,
                  {TEXTOID, text_datum(call_)},
                  array_of(requests),
                  {INT4OID, Int32GetDatum(max_results)}},
                 [&](const Datum* values) {
                   replies.emplace_back().bytes.append(varlena_bytes(values[0]));
                 });
    replies.resize(shard_count());
    return replies;
  }

 private:
  OpenCluster cluster_;
  std::string call_;
};

class ArraySink : public RowSink {
 public:
  explicit ArraySink(QueryPacker& packer)
      : packer_(packer),
        rows_(guarded([] { return initArrayResult(TEXTOID, CurrentMemoryContext, false); })) {}

  void row(const Datum* values, const bool* nulls) override {
    const Datum packed = text_datum(packer_.pack(values, nulls));
    guarded([&] { accumArrayResult(rows_, packed, false, TEXTOID, rows_->mcontext); });
  }

  Datum finish() {
    return guarded([&] { return makeArrayResult(rows_, CurrentMemoryContext); });
  }

 private:
  QueryPacker& packer_;
  ArrayBuildState* rows_;
};

}  // namespace

PGP_FUNCTION(cluster_mine_itemsets) { mine_itemsets_on_shards(call, connect_by<ArrayTransport>); }
PGP_FUNCTION(cluster_mine_episodes) { mine_episodes_on_shards(call, connect_by<ArrayTransport>); }

PGP_FUNCTION(cluster_read_queries) {
  const TableExpr queries(call.arguments(), "query_expr");
  const match::Metric metric = metric_options(call.arguments(), match::Metric::kL2).metric;
  const MatchColumns checked(queries, IdType(call.arguments()), Outcome::kNone,
                             match::info_of(metric));
  QueryPacker packer(queries.columns());
  ArraySink sink(packer);
  call.read(queries, sink);
  call.results().add(sink.finish(), text_datum(packer.select_list()));
}

}  // namespace pgp::pg
