// Bounds counts by the lengths of the sequences. An occurrence of a prefix can grow to min_size
// only if its sequence goes on for long enough. Where sequences are short beside min_size, that
// bounds a count far better than the prefix's own does.
#pragma once

#include "core/episodes/search.h"

namespace pgp::episodes {

class Room {
 public:
  explicit Room(const Search& search);

  // Lowers each episode's ceiling, where that is likely to pay.
  void lower(const PatternList& episodes, std::span<uint64_t> ceilings) const;

 private:
  // The count of `prefix` and then any events up to min_size, under no limits.
  uint64_t count_filled(std::span<const Code> prefix) const;

  Call& call_;
  const Timeline& timeline_;
  const Counting& counting_;
  size_t min_size_;
  bool may_join_;                // then each row counts as a moment
  Buffer<Code> long_sequences_;  // of min_size moments or more
  uint64_t most_ = 0;            // the count of any min_size events
  bool pays_ = false;
};

}  // namespace pgp::episodes
