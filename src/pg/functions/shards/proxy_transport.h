// Has each shard answer a request by a call of a function of pg_patterns, within memory_limit.
#pragma once

#include "core/shards/transport.h"
#include "pg/call/sql_call.h"
#include "pg/functions/shards/proxy.h"
#include "pg/functions/shards/shard_call.h"

namespace pgp::pg {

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
