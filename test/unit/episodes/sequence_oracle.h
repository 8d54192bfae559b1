// Sequential patterns by their definition. It shares no code with the miner.
#pragma once

#include <ostream>
#include <utility>
#include <vector>

#include "core/episodes/episodes.h"

namespace pgp::episodes::oracle {

struct SequentialPattern {
  std::vector<std::pair<uint32_t, Code>> items;  // each after its step, from 1
  uint64_t count = 0;

  bool operator==(const SequentialPattern&) const = default;
};
std::ostream& operator<<(std::ostream& out, const SequentialPattern& pattern);

std::vector<SequentialPattern> sequential_patterns(const std::vector<Record>& records, size_t types,
                                                   const SequenceRequest& request);

}  // namespace pgp::episodes::oracle
