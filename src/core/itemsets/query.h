#pragma once

#include <span>
#include <string_view>

#include "core/base/basics.h"
#include "core/mining/thresholds.h"

namespace pgp::itemsets {

enum class Kind { kAll, kClosed, kMaximal };

struct Query {
  Thresholds thresholds{};
  Kind kind = Kind::kAll;
  Selection selection{};
  std::span<const Code> containing{};  // distinct items
};

inline constexpr std::string_view kFewerRules =
    "Raise the threshold or min_confidence, use max_size";

struct ResultLimits {
  uint64_t sets;
  // Set when the sets are mined for rules. A set with an item that the others imply gives a rule of
  // confidence 1; if each of those is a result, too many of them raise 54000 long before the sets
  // are listed.
  bool counts_exact_rules = false;
};

}  // namespace pgp::itemsets
