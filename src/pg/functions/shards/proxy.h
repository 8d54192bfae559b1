// The SQL half of the transport: the functions in the schema patterns_cluster, which use PL/Proxy.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/function_ref.h"
#include "pg/query/arguments.h"

namespace pgp::pg {

struct TypedDatum {
  Oid type;
  Datum value;
  bool is_null = false;
};

// Runs a query that qualifies all of its names. A row's values are valid during `take`.
void for_each_row(const char* query, std::initializer_list<TypedDatum> parameters,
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

}  // namespace pgp::pg
