// cluster_mine_itemsets and cluster_mine_episodes. They check what they can before a shard starts.
#pragma once

#include <memory>

#include "core/cluster/transport.h"
#include "pg/call/sql_call.h"
#include "pg/functions/cluster/shard_call.h"

namespace pgp::pg {

using Connect = std::unique_ptr<cluster::Transport> (*)(SqlCall&, const ShardCall&);

template <class Transport>
std::unique_ptr<cluster::Transport> connect_by(SqlCall& call, const ShardCall& shard_call) {
  return std::make_unique<Transport>(call, shard_call);
}

void mine_itemsets_on_shards(SqlCall& call, Connect connect);
void mine_episodes_on_shards(SqlCall& call, Connect connect);

}  // namespace pgp::pg
