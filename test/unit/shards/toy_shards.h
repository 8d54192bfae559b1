// Shards in memory that mine by brute force. A row is a word, and an item is one of its letters.
#pragma once

#include <string>
#include <vector>

#include "core/shards/mine.h"
#include "core/shards/responder.h"

namespace pgp::shards {

using Words = std::vector<std::string>;
// Patterns with their counts, in the order of the result.
using Counted = std::vector<std::pair<std::string, uint64_t>>;

// A pattern's count is the number of words that hold its letters: in any order, in its order, or,
// where its parts do not bound the count, side by side.
Counted mine_by_brute_force(const Words& words, const Shape& shape, const Query& query);

class ToyShards : public Transport {
 public:
  ToyShards(std::vector<Words> shards, const Shape& shape, Query query)
      : shards_(std::move(shards)), shape_(shape), query_(std::move(query)) {}

  size_t shard_count() const override { return shards_.size(); }
  std::vector<Reply> exchange(std::string_view common, std::span<const Writer> own,
                              uint64_t max_results) override;

  Counted mine(Call& call);

  // By shard, for find_split_key(). A key is a number, and its hash is that modulo the range.
  std::vector<std::vector<uint64_t>> keys;
  std::vector<uint64_t> hash_ranges;
  size_t requests = 0;

 private:
  std::vector<Words> shards_;
  Shape shape_;
  Query query_;
};

}  // namespace pgp::shards
