// cluster_patternMatch and cluster_knn_join. Each shard sends its best rows, and these are merged.
//
// Each makes one request, so a shard answers it from one snapshot. A reply holds the rows of the
// plain function in their order: the query's id (for a join), the id and the distance, each in the
// eight bytes of PostgreSQL's binary format. For a join the shard calls knn_join once for each
// round of queries, and sends the size of that round's rows before them, in eight bytes as well.
#pragma once

#include "core/base/function_ref.h"
#include "core/match/problem.h"
#include "core/shards/transport.h"

namespace pgp::shards {

struct Match {
  int64_t query_id = 0;
  int64_t id = 0;
  uint64_t rank = 0;
  double distance = 0;

  bool operator==(const Match&) const = default;
};

using TakeMatch = FunctionRef<void(const Match&)>;

// A join's request lists the rounds, and a round lists its queries, each as the text of an array
// that begins with its id. No such text holds either separator.
inline constexpr std::string_view kQuerySeparator = R"(""")";
inline constexpr std::string_view kRoundSeparator = R"("""")";

struct Queries {
  Buffer<int64_t> ids;
  Items arrays;
};

// Both functions give `take` the rows of the plain function on the union, in order, and return how
// many rows the shards left out.
uint64_t match_pattern(Call& call, Transport& transport, size_t k, TakeMatch take);
// With `limits_results`, more than max_results rows are an error.
uint64_t join(Call& call, Transport& transport, const Queries& queries, const match::Goal& goal,
              bool limits_results, TakeMatch take);

}  // namespace pgp::shards
