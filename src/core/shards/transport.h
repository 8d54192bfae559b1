// How a coordinator reaches its shards.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/shards/wire.h"

namespace pgp::shards {

struct Reply {
  Buffer<char> bytes;
  uint64_t skipped_rows = 0;  // of the shard's input

  std::string_view view() const { return {bytes.data(), bytes.size()}; }
};

// Whoever makes a transport decides what the shards do with a request.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual size_t shard_count() const = 0;
  // Has all shards answer at the same time, under this max_results. A shard's request is `common`,
  // followed by its element of `own` unless that is empty.
  virtual std::vector<Reply> exchange(std::string_view common, std::span<const Writer> own,
                                      uint64_t max_results) = 0;
};

}  // namespace pgp::shards
