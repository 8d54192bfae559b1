#include "itemsets/fixtures.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <random>

#include "core/itemsets/itemsets.h"
#include "cpu/families.h"
#include "cuda/runtime/runtime.h"

namespace pgp::test {
namespace {

using itemsets::Kind;

uint32_t mask_of(std::span<const Code> items) {
  uint32_t mask = 0;
  for (const Code item : items) mask |= 1U << item;
  return mask;
}

size_t item_count_of(const Table& table) {
  size_t count = 0;
  for (const Items& basket : table) {
    for (const Code item : basket) count = std::max<size_t>(count, item + 1);
  }
  return count;
}

Processors<itemsets::Processor>::Factory gpu_factory(Call& call, gpu::ItemsetKernel kernel) {
  return [&call, kernel] { return gpu::make_itemset_processor(call, kernel); };
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Found& found) {
  for (const Code item : found.items) out << item << ' ';
  return out << "x" << found.count;
}

Table random_table(uint64_t seed, size_t baskets, size_t items, double noise) {
  std::mt19937_64 random(seed);
  Table patterns(2 + items / 3);
  for (Items& pattern : patterns) {
    for (size_t left = 2 + random() % 7; left > 0; --left) pattern.push_back(random() % items);
  }
  std::bernoulli_distribution is_noise(noise);
  Table table(baskets);
  for (Items& basket : table) {
    for (size_t left = random() % 3; left > 0; --left) {
      for (const Code item : patterns[random() % patterns.size()]) {
        if (!is_noise(random)) basket.push_back(item);
      }
    }
    for (Code item = 0; item < items; ++item) {
      if (is_noise(random)) basket.push_back(item);
    }
  }
  return table;
}

Table sparse_table(uint64_t seed, size_t baskets, size_t items, size_t length) {
  std::mt19937_64 random(seed);
  Table table(baskets);
  for (Items& basket : table) {
    for (size_t left = random() % (2 * length); left > 0; --left) {
      const size_t bound = 1 + random() % items;
      const bool follows = !basket.empty() && random() % 2 == 0;
      basket.push_back(follows ? (basket.back() + 1) % items : random() % bound);
    }
  }
  return table;
}

Items first_items(size_t count) {
  Items items(count);
  std::iota(items.begin(), items.end(), 0);
  return items;
}

itemsets::Lists to_lists(const Table& table) {
  itemsets::Lists lists;
  for (const Items& basket : table) {
    lists.values.append(basket);
    lists.end_list();
  }
  return lists;
}

std::unique_ptr<itemsets::Baskets> to_baskets(const Table& table) {
  TestCall call;
  return std::make_unique<itemsets::Baskets>(call, to_lists(table), item_count_of(table));
}

std::vector<Found> to_found(const PatternList& patterns) {
  std::vector<Found> found;
  for (size_t i = 0; i < patterns.size(); ++i) {
    found.push_back({{patterns[i].codes.begin(), patterns[i].codes.end()}, patterns[i].count});
  }
  return found;
}

uint64_t count_by_scan(const Table& table, const Items& set) {
  return std::ranges::count_if(table, [&](const Items& basket) {
    return std::ranges::all_of(set,
                               [&](Code item) { return std::ranges::count(basket, item) > 0; });
  });
}

std::vector<Found> mine_by_brute_force(const Table& table, const itemsets::Query& query) {
  const size_t items = item_count_of(table);
  std::vector<uint64_t> counts(size_t{1} << items);
  for (const Items& basket : table) ++counts[mask_of(basket)];
  for (size_t item = 0; item < items; ++item) {
    for (uint32_t set = 0; set < counts.size(); ++set) {
      if ((set >> item & 1) == 0) counts[set] += counts[set | 1U << item];
    }
  }

  const uint64_t least = query.thresholds.least_count(table.size());
  const uint32_t required = mask_of(query.containing);
  std::vector<Found> found;
  for (uint32_t set = 1; set < counts.size(); ++set) {
    const uint32_t size = std::popcount(set);
    if (counts[set] < least || (set & required) != required || size < query.selection.min_size ||
        size > query.selection.max_size) {
      continue;
    }
    Found own{{}, counts[set]};
    uint64_t best_superset = 0;
    for (Code item = 0; item < items; ++item) {
      if ((set >> item & 1) != 0) {
        own.items.push_back(item);
      } else {
        best_superset = std::max(best_superset, counts[set | 1U << item]);
      }
    }
    if (query.kind == Kind::kClosed && best_superset == own.count) continue;
    if (query.kind == Kind::kMaximal && best_superset >= least) continue;
    found.push_back(std::move(own));
  }
  std::ranges::sort(found, [](const Found& a, const Found& b) {
    if (a.count != b.count) return a.count > b.count;
    return a.items.size() != b.items.size() ? a.items.size() < b.items.size() : a.items < b.items;
  });
  found.resize(std::min<size_t>(found.size(), query.selection.top_k.value_or(SIZE_MAX)));
  return found;
}

Miner::Miner(const Way& way)
    : call_(way.device, way.settings),
      processors_(
          call_, [this] { return cpu::make_itemset_processor(call_); },
          gpu_factory(call_, way.kernel)),
      kernels_(cpu::bit_kernels()),
      context_{call_, processors_, kernels_, way.overrides} {}

std::vector<Found> Miner::mine(const itemsets::Baskets& baskets,
                               const itemsets::Query& query) const {
  return to_found(itemsets::mine(context_, baskets, query));
}

void expect_same_as_brute_force(const Way& way, uint64_t tables) {
  size_t compared = 0;
  for (uint64_t seed = 0; seed < tables; ++seed) {
    std::mt19937_64 random(seed);
    const size_t sizes[] = {9000, 3, 20, 64, 65, 512, 1500};
    const double noises[] = {0.1, 0, 0.02, 0.3, 0.85};
    const Table table = random_table(seed, sizes[seed % 7], 13 - seed % 9, noises[seed % 5]);
    const auto baskets = to_baskets(table);
    for (size_t round = 0; round < 12; ++round) {
      itemsets::Query query{.kind = static_cast<Kind>(round % 3)};
      query.thresholds.min_count = 1 + random() % (1 + table.size() / 16);
      Items required;
      if (round >= 3) {
        if (random() % 3 == 0) query.selection.min_size = 1 + random() % 5;
        if (random() % 3 == 0) query.selection.max_size = query.selection.min_size + random() % 4;
        if (random() % 2 == 0) query.selection.top_k = 1 + random() % (1 << random() % 10);
        if (random() % 4 == 0) query.thresholds.min_count = 1;
        for (Code item = 0; item < baskets->item_count(); ++item) {
          if (random() % 24 == 0) required.insert(required.begin(), item);
        }
      }
      query.containing = required;
      const std::vector<Found> expected = mine_by_brute_force(table, query);
      ASSERT_EQ(Miner(way).mine(*baskets, query), expected)
          << "seed " << seed << " round " << round;
      compared += expected.size();
    }
  }
  EXPECT_GT(compared, tables * 100);
}

}  // namespace pgp::test
