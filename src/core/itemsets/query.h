#pragma once

#include <span>

#include "core/basics.h"
#include "core/mining/thresholds.h"

namespace pgp::itemsets {

enum class Kind { kAll, kClosed, kMaximal };

struct Query {
  Thresholds thresholds{};
  Kind kind = Kind::kAll;
  Selection selection{};
  std::span<const Code> containing{};  // distinct items
};

}  // namespace pgp::itemsets
