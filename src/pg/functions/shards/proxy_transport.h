// Has each shard answer a request by a call of a function of pg_patterns, within memory_limit.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/function_ref.h"
#include "core/shards/transport.h"
#include "pg/call/arguments.h"
#include "pg/call/sql_call.h"
#include "pg/types/value_type.h"

namespace pgp::pg {

// The SQL that a coordinator sends to its shards.

// An expression for the request, on a shard.
inline constexpr std::string_view kRequest =
    "pg_catalog.current_setting('patterns_cluster.request')";

// A query for one bytea, around a call of a function of pg_patterns. The transport adds the
// function's schema and the caller's `params`.
struct ShardCall {
  std::string before;
  std::string_view function;
  std::string arguments;
  std::string_view after{};
};

// The functions that a shard runs for cluster_mine_itemsets and cluster_mine_episodes.
extern const Declaration kShardItemsets;
extern const Declaration kShardEpisodes;

// The caller's arguments of these names, as in "k => '5'::pg_catalog.int8, metric => NULL".
std::string passed_on(const Arguments& arguments, const std::vector<std::string_view>& names);
// The caller's arguments that `callee` has too, but for params and a table expression read here.
std::string passed_to(const Declaration& callee, const Arguments& arguments);

std::string literal_of(std::string_view text);

// The name, under any search_path, of a type that means the same to our functions and that every
// shard has, unless it is an enum. Strings become text, and pgvector's types real[].
std::string portable_name(const ValueType& type);

bool is_pgvector(const ValueType& type);

// The SQL half of the transport: the functions in the schema patterns_cluster, which use PL/Proxy.
struct TypedDatum {
  Oid type;
  Datum value;
  bool is_null = false;
};

// Runs a query that qualifies all of its names. A row's values are valid during `take`.
void for_each_row(const char* query, int columns, std::initializer_list<TypedDatum> parameters,
                  FunctionRef<void(const Datum* values)> take);

// In the current memory context.
TypedDatum array_of(std::span<const std::string_view> texts);

// The shards of the argument `cluster`, connected. The object lives in the current memory context.
struct ConnectedShards {
  explicit ConnectedShards(const Arguments& arguments);

  TypedDatum shards{};
  // Where each shard has pg_patterns, quoted.
  std::vector<std::string> schemas;
  std::vector<std::string> labels;
};

class ProxyTransport : public shards::Transport {
 public:
  // Connects to the argument `cluster`.
  ProxyTransport(SqlCall& call, const ShardCall& shard_call);

  // As in "shard 2 (host=db2)".
  const std::string& label(size_t shard) const { return connected_.labels[shard]; }
  size_t shard_count() const override { return queries_.size(); }
  std::vector<shards::Reply> exchange(std::string_view common, std::span<const shards::Writer> own,
                                      uint64_t max_results) override;

 private:
  SqlCall& call_;
  ConnectedShards connected_;
  std::vector<std::string> queries_;
};

}  // namespace pgp::pg
