// A shard's side of the protocol.
#pragma once

#include "core/shards/protocol.h"

namespace pgp::shards {

// One shard's baskets or events. Codes are those of its own dictionary.
class ShardRows {
 public:
  virtual ~ShardRows() = default;

  virtual Shape shape() const = 0;
  virtual Survey survey() = 0;
  virtual size_t item_count() const = 0;
  // The items as they travel, which is how find() and rank() take them.
  virtual Items print_neutral(std::span<const Code> codes) = 0;
  // Converts items that are written in the caller's styles to the form in which they travel.
  virtual Items to_neutral(const Items& named) = 0;
  // The items as the caller's styles print them.
  virtual Items print_for_caller(std::span<const Code> codes) = 0;
  // kNoCode for an item that the rows lack.
  virtual Buffer<Code> find(const Items& items) = 0;
  // Each item's rank among them all, in their type's order. Equal items share a rank.
  virtual Buffer<Code> rank(const Items& items) = 0;

  // In any order. Throws 54000 past max_results.
  virtual PatternList mine(const LocalQuery& query) = 0;
  // Sets the tally of each pattern. Unordered ones are sorted.
  virtual void count(PatternList& patterns) = 0;

  // By the key's position. Empty if the baskets or sequences have no keys.
  virtual std::span<const uint64_t> key_hashes() = 0;
  // Like print_neutral() and rank(), for keys.
  virtual Items print_keys(std::span<const Code> positions) = 0;
  virtual Buffer<Code> rank_keys(const Items& keys) = 0;
};

// `rows` must be in the state that the request names.
Writer answer(Call& call, ShardRows& rows, std::string_view request);

}  // namespace pgp::shards
