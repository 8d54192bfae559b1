// A shard's side of the protocol.
#pragma once

#include "core/cluster/protocol.h"

namespace pgp::cluster {

// One shard's baskets or events. Codes are those of its own dictionary.
class ShardRows {
 public:
  virtual ~ShardRows() = default;

  virtual Survey survey() const = 0;
  virtual size_t item_count() const = 0;
  // The items as they travel, which is how find() and rank() take them.
  virtual Items spell(std::span<const Code> codes) = 0;
  // The same for items that are written in the caller's styles.
  virtual Items respell(const Items& named) = 0;
  // The items as the caller's styles print them.
  virtual Items show(std::span<const Code> codes) = 0;
  // kNoCode for an item that the rows lack.
  virtual Buffer<Code> find(const Items& items) = 0;
  // The place of each among them all, in their type's order. Equal items share one.
  virtual Buffer<Code> rank(const Items& items) = 0;

  // In any order. Throws 54000 past max_results.
  virtual PatternList mine(const Search& search) = 0;
  // Sets the tally of each pattern. Unordered ones are sorted.
  virtual void count(PatternList& patterns) = 0;
};

Items styles_of(Call& call, std::string_view request);
Writer answer(Call& call, ShardRows& rows, std::string_view request);

}  // namespace pgp::cluster
