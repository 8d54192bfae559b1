// Baskets, and the functions on them.
#pragma once

#include "core/itemsets/baskets.h"
#include "core/itemsets/itemsets.h"
#include "engine/jobs/job.h"

namespace pgp::engine {

// Baskets and items are numbered in order of appearance.
struct AppendBaskets {
  void run(Task& task);

  Buffer<itemsets::Run> runs;
  Buffer<Code> items;
};

struct BuildBaskets {
  Built run(Task& task);

  AppendBaskets last;
  size_t baskets = 0;
  Buffer<Code> basket_groups{};  // each number's basket, unless that is the number itself
  size_t item_count = 0;
  Buffer<Code> item_codes{};
};

struct MineItemsets {
  PatternList run(Task& task) const;

  InputId baskets = 0;
  Thresholds thresholds;
  itemsets::Kind kind = itemsets::Kind::kAll;
  Selection selection;
  Buffer<Code> containing{};  // ascending
  bool sorts = true;
};

struct MineRules {
  itemsets::Rules run(Task& task) const;

  InputId baskets = 0;
  Thresholds thresholds;
  double min_confidence = 0;
  double min_lift = 0;
  uint32_t max_size = UINT32_MAX;
  uint32_t max_consequent_size = UINT32_MAX;
  std::optional<Buffer<Code>> consequent_in{};
};

// See itemsets::count_sets().
struct CountItemsets {
  Buffer<uint32_t> run(Task& task) const;

  InputId baskets = 0;
  itemsets::Lists sets;
  Buffer<Code> items;
};

}  // namespace pgp::engine
