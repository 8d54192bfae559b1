// The SQL that a coordinator sends to its shards.
#pragma once

#include <string>
#include <string_view>

#include "pg/call/arguments.h"
#include "pg/types/value_type.h"

namespace pgp::pg {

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

}  // namespace pgp::pg
