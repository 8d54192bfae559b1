// Reaches the shards through the PL/Proxy functions of pg_patterns_cluster.
#pragma once

#include "core/cluster/shards.h"
#include "pg/base/scratch.h"
#include "pg/query/arguments.h"

namespace pgp::pg {

class ProxyTransport : public cluster::Transport {
 public:
  // Connects to the argument `cluster`. Each request goes to the shards' `function`, along with the
  // arguments that `passed_on` names.
  ProxyTransport(const Arguments& arguments, std::string_view function,
                 std::initializer_list<std::string_view> passed_on);

  size_t shard_count() const override { return shard_count_; }
  std::vector<std::string_view> exchange(std::span<const cluster::Writer> requests,
                                         uint64_t max_results) override;

 private:
  Datum call_;
  Datum shards_;
  size_t shard_count_;
  Scratch last_exchange_;
};

}  // namespace pgp::pg
