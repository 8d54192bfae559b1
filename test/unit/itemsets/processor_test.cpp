#include <algorithm>
#include <bitset>
#include <random>

#include "core/itemsets/itemset_processor.h"
#include "core/itemsets/itemsets.h"
#include "cpu/families.h"
#include "itemsets/fixtures.h"
#include "support/errors.h"

namespace pgp::test {
namespace {

using gpu::ItemsetKernel;
using itemsets::Kind;
using itemsets::Query;

// Sets of every length, many with a prefix in common, some with an item that no basket has.
Table random_sets(size_t count, size_t items) {
  std::mt19937_64 random(count);
  Table sets{{}, first_items(items)};
  while (sets.size() < count) {
    Items set = sets[random() % sets.size()];
    set.resize(std::min<size_t>(set.size(), random() % 30));
    for (Code item = set.empty() ? 0 : set.back() + 1; item <= items; ++item) {
      if (random() % items < 2) set.push_back(item);
    }
    sets.push_back(set);
  }
  return sets;
}

void expect_counts_as_by_scan(const Way& way, size_t baskets, size_t sets) {
  constexpr size_t kItems = 90;
  std::mt19937_64 random(baskets);
  Table table(baskets);
  std::vector<std::bitset<kItems + 1>> masks(baskets);
  for (size_t basket = 0; basket < baskets; ++basket) {
    for (const Code item : first_items(kItems)) {
      if (basket > 0 && random() % 8 == 0) continue;
      table[basket].push_back(item);
      masks[basket].set(item);
    }
  }
  const Table given = random_sets(sets, kItems);
  const Miner miner(way);
  Items items = first_items(kItems);
  items.push_back(kNoCode);
  const Buffer<uint32_t> counts =
      count_sets(miner.context(), *to_baskets(table), to_lists(given), items);
  for (size_t i = 0; i < given.size(); ++i) {
    std::bitset<kItems + 1> set;
    for (const Code item : given[i]) set.set(item);
    ASSERT_EQ(counts[i], std::ranges::count_if(masks, [&](auto own) { return (own & set) == set; }))
        << "set " << i << " of " << baskets << " baskets";
  }
}

TEST(CpuProcessor, CountsGivenSets) {
  for (const size_t baskets : {1, 64, 511, 512, 513, 40000}) {
    expect_counts_as_by_scan({}, baskets, 300);
  }
}

TEST(CpuProcessor, CountsGivenSetsInSlicesAndBatches) {
  expect_counts_as_by_scan(
      {.overrides = {.batch_limit = 50}, .settings = {.threads = 2, .slice_bytes = 64 * kKiB}},
      20000, 300);
}

TEST(GivenSets, AreCountedInTheBasketsOfTheirRarestItem) {
  for (const size_t baskets : {1, 513, 4000}) {
    expect_counts_as_by_scan({.overrides = {itemsets::Overrides::Strategy::kProjection}}, baskets,
                             300);
  }
}

// Bitmaps of all these items would take 1 GB, and so a thousand slices and many more checks.
TEST(GivenSets, OnlyThoseOfCommonItemsTakeBitmaps) {
  constexpr Code kItems = 100'000;
  const Table table = sparse_table(5, 80'000, kItems, 4);
  Table given;
  for (Code item = 0; item + 1 < kItems; ++item) given.push_back({item, item + 1});
  for (size_t i = 0; i < 300; ++i) {
    given.push_back(table[i]);
    std::ranges::sort(given.back());
    given.back().erase(std::unique(given.back().begin(), given.back().end()), given.back().end());
  }
  const auto baskets = to_baskets(table);
  Items items = first_items(baskets->item_count());
  items.resize(kItems, kNoCode);
  Miner miner({.settings = {.threads = 1, .slice_bytes = kMiB}});
  const Buffer<uint32_t> counts = count_sets(miner.context(), *baskets, to_lists(given), items);
  EXPECT_LT(miner.call().slices(), 50);
  for (size_t i = 0; i < given.size(); i += i < 100 || i > kItems - 1000 ? 1 : 997) {
    ASSERT_EQ(counts[i], count_by_scan(table, given[i])) << "set " << i;
  }
}

TEST(CpuProcessor, CompressKeepsTheMarkedBitsInOrder) {
  std::mt19937_64 random(1);
  for (const itemsets::Word always : {itemsets::Word{0}, ~itemsets::Word{0}}) {
    Buffer<itemsets::Word> row(24);
    Buffer<itemsets::Word> mask(24);
    std::vector<itemsets::Word> expected(25);
    size_t kept = 0;
    for (size_t word = 0; word < row.size(); ++word) {
      row[word] = random();
      mask[word] = (word % 5 == 4 ? 0 : random()) | always;
      for (size_t bit = 0; bit < 64; ++bit) {
        if ((mask[word] >> bit & 1) == 0) continue;
        expected[kept / 64] |= (row[word] >> bit & 1) << kept % 64;
        ++kept;
      }
    }
    std::vector<itemsets::Word> packed(25, 7);
    cpu::bit_kernels().compress(packed, row.data(), mask.data(), row.size());
    EXPECT_EQ(packed, expected);
  }
}

TEST(Tiling, GivesEachCandidateOneCell) {
  using itemsets::Tile;
  std::mt19937_64 random(1);
  itemsets::Batch batch;
  for (uint32_t prefix = 0; prefix < 2000; ++prefix) {
    batch.prefix_rows.append(Items{prefix / 64, prefix % 64});
    for (size_t left = 1 + random() % 20; left > 0; --left) {
      batch.candidates.push_back({static_cast<uint32_t>(random() % 300), 0});
    }
    batch.end_prefix();
  }
  TestCall call;
  const itemsets::Tiling tiling = tile(call, batch, 300);
  for (const Tile& own : tiling.tiles) {
    ASSERT_EQ(own.shared_rows, 1U);
    for (const auto cell : std::span(tiling.cells).subspan(own.first_cell, own.cells)) {
      const size_t index = batch.candidate_starts[own.first_prefix] + cell.candidate;
      const size_t prefix = own.first_prefix + cell.position / Tile::kColumns;
      ASSERT_TRUE(batch.candidate_starts[prefix] <= index &&
                  index < batch.candidate_starts[prefix + 1]);
      ASSERT_EQ(tiling.columns[own.first_column + cell.position % Tile::kColumns],
                batch.candidates[index].row);
      ++batch.candidates[index].count;
    }
  }
  EXPECT_TRUE(std::ranges::all_of(batch.candidates, [](auto own) { return own.count == 1; }));
}

class GpuProcessor : public testing::TestWithParam<ItemsetKernel> {
 protected:
  void SetUp() override { SKIP_WITHOUT_GPU(); }
  static Way way() { return {.device = On::kGpu, .kernel = GetParam()}; }

  // Returns the slices that the GPU took.
  static uint64_t expect_same_as_cpu(const Way& on_gpu, const Table& table, const Query& query) {
    Miner miner(on_gpu);
    const std::vector<Found> found = miner.mine(*to_baskets(table), query);
    EXPECT_GT(found.size(), 100U);
    EXPECT_TRUE(found == Miner().mine(*to_baskets(table), query));
    return miner.call().slices();
  }
};

INSTANTIATE_TEST_SUITE_P(Itemsets, GpuProcessor,
                         testing::Values(ItemsetKernel::kAuto, ItemsetKernel::kTransactionWise,
                                         ItemsetKernel::kCandidateWise, ItemsetKernel::kTensor));

TEST_P(GpuProcessor, EveryKernelCountsRightly) {
  expect_counts_as_by_scan(way(), 9000, 100);
  // So many items make the pairs worth counting directly.
  const auto baskets = to_baskets(sparse_table(1, 1000, 4000, 3));
  const Query query{.thresholds = {std::nullopt, 1}, .selection = {1, 3, std::nullopt}};
  Way level_wise = way();
  level_wise.overrides.strategy = itemsets::Overrides::Strategy::kLevelWise;
  Miner miner(level_wise);
  EXPECT_TRUE(miner.mine(*baskets, query) == Miner().mine(*baskets, query));
  const char* const names[] = {"candidate_wise", "transaction_wise", "candidate_wise", "tensor"};
  const std::string used = comma_list(miner.call().kernels());
  const std::string direct = "direct_items, direct_pairs, ";
  const std::string forced = names[static_cast<int>(GetParam())];
  // An older GPU has no tensor kernel.
  EXPECT_TRUE(used == direct + forced || (forced == "tensor" && used == direct + names[0])) << used;
}

TEST_P(GpuProcessor, AgreesWithBruteForce) {
  expect_same_as_brute_force(way(), 20);
  Way narrowing = way();
  narrowing.overrides = {.batch_limit = 500, .always_narrow = true};
  expect_same_as_brute_force(narrowing, 6);
}

TEST_P(GpuProcessor, CountsGivenSets) {
  for (const size_t baskets : {1, 512, 513, 8193}) expect_counts_as_by_scan(way(), baskets, 3000);
  expect_counts_as_by_scan(way(), 140000, 200);
}

TEST_P(GpuProcessor, AgreesWithTheCpuOnSparseData) {
  const Table table = sparse_table(2, 20000, 3000, 6);
  for (const Kind kind : {Kind::kAll, Kind::kClosed, Kind::kMaximal}) {
    expect_same_as_cpu(way(), table, {.thresholds = {std::nullopt, 5}, .kind = kind});
  }
  const ScopedLimit limit(gpu_memory(), 2 * kMiB);
  expect_same_as_cpu(way(), table, {.thresholds = {std::nullopt, 5}});
}

TEST_P(GpuProcessor, CountsInSlices) {
  const Table table = random_table(3, 100000, 40, 0.03);
  const Query query{.thresholds = {0.005, std::nullopt}};
  const uint64_t whole = expect_same_as_cpu(way(), table, query);
  Way sliced = way();
  sliced.settings.slice_bytes = 64 * kKiB;
  EXPECT_GT(expect_same_as_cpu(sliced, table, query), 3 * whole);
  const ScopedLimit limit(gpu_memory(), 256 * kKiB);
  EXPECT_GT(expect_same_as_cpu(way(), table, query), 3 * whole);
}

TEST_P(GpuProcessor, GivesBackItsMemoryWhenItFails) {
  const size_t before = gpu_memory().used();
  const Table table = random_table(3, 20000, 40, 0.03);
  const Query query{.thresholds = {0.005, std::nullopt}};
  for (uint64_t polls = 1; polls < 300; polls *= 2) {
    // Only the call's own thread polls, so it has to do all the work.
    Way alone = way();
    alone.settings.threads = 1;
    Miner miner(alone);
    miner.call().cancel_after(polls);
    EXPECT_THROW(miner.mine(*to_baskets(table), query), Cancelled);
  }
  const ScopedLimit limit(gpu_memory(), kKiB);
  EXPECT_EQ(error_of([&] { Miner(way()).mine(*to_baskets(table), query); }),
            ErrorCode::kOutOfGpuMemory);
  EXPECT_EQ(gpu_memory().used(), before);
}

}  // namespace
}  // namespace pgp::test
