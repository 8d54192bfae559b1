// Every kernel for hamming and jaccard, against counting the bits one by one.
#include <algorithm>
#include <tuple>

#include "core/base/text.h"
#include "core/match/bit_cutoff.h"
#include "core/match/feature_table.h"
#include "core/match/nearest.h"
#include "match/fixture.h"
#include "support/instruction_sets.h"

namespace pgp::match::test {
namespace {

using pgp::test::ScopedLimit;
using Found = std::vector<std::tuple<double, int64_t, RowNumber>>;

constexpr std::array kBitMetrics{Metric::kHamming, Metric::kJaccard};

double plain_distance(Metric metric, const Example& query, const Example& row) {
  double differing = 0;
  double either = 0;
  for (size_t i = 0; i < row.numbers.size(); ++i) {
    differing += query.numbers[i] != row.numbers[i] ? 1 : 0;
    either += std::max(query.numbers[i], row.numbers[i]);
  }
  return metric == Metric::kHamming || either == 0 ? differing : differing / either;
}

Found plain_search(Metric metric, const Examples& table, const Example& query, const Goal& goal) {
  Found found;
  for (size_t row = 0; row < table.size(); ++row) {
    if (goal.exclude_self && table[row].id == query.id) continue;
    const double distance = plain_distance(metric, query, table[row]);
    if (distance <= goal.max_distance) found.emplace_back(distance, table[row].id, row);
  }
  const size_t kept = std::min(found.size(), goal.k);
  std::partial_sort(found.begin(), found.begin() + kept, found.end());
  found.resize(kept);
  return found;
}

std::unique_ptr<FeatureTable> packed_table(const Examples& examples) {
  auto table = std::make_unique<FeatureTable>();
  table->is_packed = true;
  table->width = examples[0].numbers.size();
  for (const Example& example : examples) {
    pack_bits(example.numbers, table->next_numbers<BitWord>());
    table->add_row(example.id);
  }
  return table;
}

class BitSearch : public KernelTest {
 protected:
  Examples bits(size_t count, size_t width, double density = 0.5) {
    return random.examples(count, width, [&] { return random.chance(density) ? 1 : 0; });
  }

  // Returns the kernels that ran. Of many queries, every `stride`-th is checked.
  static std::string check(Metric metric, const Examples& table, const Examples& queries,
                           const Goal& goal, const Settings& settings = pgp::test::kTestSettings,
                           size_t stride = 1) {
    TestCall call(GetParam().device, settings);
    const auto rows = packed_table(table);
    const auto asking = packed_table(queries);
    const Space space({metric}, false);
    Processors<Processor> processors = processors_for(call, GetParam().kernel);
    const NeighbourLists lists = find_neighbours(
        call, {space, rows->rows(), asking->rows(), goal, rows.get()}, processors, false);
    for (size_t query = 0; query < queries.size() && !HasFailure(); query += stride) {
      Found found;
      for (const Neighbour& neighbour : lists.of(query)) {
        found.emplace_back(neighbour.distance, table[neighbour.row].id, neighbour.row);
      }
      EXPECT_EQ(found, plain_search(metric, table, queries[query], goal))
          << info_of(metric).name << ", query " << query << " of " << queries.size() << ", "
          << table.size() << " rows of " << rows->width << " bits, k = " << goal.k;
    }
    return comma_list(call.kernels());
  }

  // A kernel that passes on its work would still give the right answer.
  static void check_unaided(const Examples& table, const Examples& queries, const Goal& goal,
                            const Settings& settings = pgp::test::kTestSettings,
                            size_t stride = 1) {
    const bool lacks_tensors = GetParam().kernel == Kernel::kTensor &&
                               !pgp::test::gpu_runtime().status().profile.has_bit_tensors;
    for (const Metric metric : kBitMetrics) {
      const std::string kernels = check(metric, table, queries, goal, settings, stride);
      if (!lacks_tensors) {
        EXPECT_EQ(kernels, name_of(GetParam().kernel));
      }
    }
  }

  Generator random{19};
};
FOR_EVERY_VARIANT(BitSearch);

TEST_P(BitSearch, IsExactAroundTheEdgesOfTiles) {
  for (const size_t edge : {2, 4, 8, 16, 32, 64, 128, 256, 512, 1024}) {
    for (const size_t size : {edge - 1, edge, edge + 1}) {
      check_unaided(bits(size, 70), bits(5, 70), {.k = 3});
      check_unaided(bits(70, 33), bits(size, 33), {.k = 3});
      check_unaided(bits(150, size), bits(5, size), {.k = 3});
    }
  }
}

TEST_P(BitSearch, CountsWideAndFullRowsWithEveryInstructionSet) {
  const auto check_widths = [&] {
    for (const size_t width : {64, 100, 256, 992, 993, 2048, 16001}) {
      Examples table = bits(37, width, 0.9);
      table[5].numbers.assign(width, 1);
      table[6].numbers.assign(width, 0);
      check_unaided(table, {table.begin() + 3, table.begin() + 8}, {.k = 2});
    }
  };
  if (GetParam().device == On::kCpu) return pgp::test::for_every_instruction_set(check_widths);
  check_widths();
}

// Their distances from a query of all but the last bit differ in the 32nd binary place.
TEST_P(BitSearch, TellsApartTheClosestFractionsOfTheWidestRows) {
  Examples table = bits(200, kMaxFeatures, 1);
  for (size_t row = 0; row < table.size(); ++row) {
    std::fill_n(table[row].numbers.begin(), row % 50 == 49 ? kMaxFeatures : row % 4, 0);
    table[row].numbers.back() = row % 3 == 0 ? 0 : 1;
  }
  Examples queries = bits(3, kMaxFeatures, 1);
  queries[0].numbers.back() = 0;
  queries[1].numbers.assign(kMaxFeatures, 0);
  check_unaided(table, queries, {.k = 60});
  check_unaided(table, queries, {.max_distance = 1.0 / kMaxFeatures});
}

TEST_P(BitSearch, TakesAnyKAndAnyRadius) {
  const Examples table = bits(1500, 10, 0.7);
  const Examples queries(table.begin(), table.begin() + 4);
  for (const size_t k : {size_t{1}, size_t{300}, size_t{1499}, size_t{1500}, kEveryRow}) {
    for (const double radius : {-1.0, 0.0, 0.3, std::nextafter(0.3, 0), 1.0, 2.5, kInfinity}) {
      check_unaided(table, queries, {k, radius, k % 2 == 1});
    }
  }
}

TEST_P(BitSearch, SettlesAnyNumberOfTiesById) {
  for (const double density : {0.0, 0.02, 0.5}) {
    Examples table = bits(40000, 3, density);
    check_unaided(table, bits(300, 3), {.k = 4}, pgp::test::kTestSettings, 50);
    // Each row now wins against all that came before it.
    std::ranges::sort(table, std::greater<>(), &Example::id);
    check_unaided(table, bits(3, 3), {.k = 4});
  }
}

TEST_P(BitSearch, IsExactOnASortedTable) {
  Examples table = bits(40000, 24);
  std::ranges::sort(table, {}, &Example::numbers);
  for (size_t row = 0; row < table.size(); ++row) table[row].id = static_cast<int64_t>(row);
  check_unaided(table, {table.end() - 300, table.end()}, {5, kInfinity, true},
                pgp::test::kTestSettings, 60);
}

TEST_P(BitSearch, ExcludesAllRowsOfTheQuerysId) {
  Examples table = bits(900, 12);
  for (Example& row : table) row.id = static_cast<int64_t>(row.numbers[0] + 2 * row.numbers[1]);
  check_unaided(table, {table.begin(), table.begin() + 9}, {3, kInfinity, true});
}

TEST_P(BitSearch, PrefersTheSmallerOutcomeAmongEqualIds) {
  Examples examples = bits(700, 1, 0);
  for (Example& row : examples) row.id = 1;
  const auto table = packed_table(examples);
  for (size_t row = 0; row < table->count(); ++row) table->outcomes.push_back(row == 555 ? 0 : 1);
  TestCall call(GetParam().device);
  const Space space({Metric::kHamming}, false);
  Processors<Processor> processors = processors_for(call, GetParam().kernel);
  const NeighbourLists lists =
      find_neighbours(call, {space, table->rows(), table->rows().part(0, 1), {.k = 1}, table.get()},
                      processors, false);
  ASSERT_EQ(lists.of(0).size(), 1U);
  EXPECT_EQ(lists.of(0)[0].row, 555U);
}

TEST_P(BitSearch, FindsMoreRowsInARadiusThanAListHolds) {
  const Examples table = bits(40000, 6);
  // Some queries have a few rows within it, and the last ones more than a second try has room for.
  Examples queries = bits(40, 6);
  for (size_t query = 0; query < 38; ++query) queries[query].numbers.assign(6, 0);
  queries[39].numbers.assign(6, 1);
  check(Metric::kJaccard, table, queries, {.max_distance = 0.9}, pgp::test::kTestSettings, 13);
  check(Metric::kHamming, table, queries, {.max_distance = 4}, pgp::test::kTestSettings, 13);
}

TEST_P(BitSearch, WorksInSlicesAndInLittleMemory) {
  const Examples table = bits(9000, 200, 0.2);
  const Examples queries = bits(70, 200, 0.2);
  check_unaided(table, queries, {.k = 6}, {.threads = 3, .slice_bytes = 64 * kKiB}, 23);
  const ScopedLimit limit(pgp::test::gpu_memory(), 512 * kKiB);
  for (const Metric metric : kBitMetrics) {
    check(metric, table, queries, {.k = 6}, pgp::test::kTestSettings, 23);
  }
}

TEST_P(BitSearch, SearchesSlicesThatPassThroughForAPattern) {
  TestCall call(GetParam().device);
  Processors<Processor> processors = processors_for(call, GetParam().kernel);
  const Example query = bits(1, 77)[0];
  for (const size_t rows : {300, 900}) {
    const Examples table = bits(rows, 77);
    const PatternQuery asked{{Metric::kJaccard}, {.k = 4}, Buffer<double>(query.numbers)};
    const Matches matches =
        find_nearest(call, processors, *packed_table(table), Residency::kTransient, asked);
    const Found expected = plain_search(Metric::kJaccard, table, query, asked.goal);
    ASSERT_EQ(matches.rows.size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_EQ(matches.rows[i], (Match{std::get<0>(expected[i]), std::get<1>(expected[i])}));
    }
  }
}

TEST(BitCutoffs, PassEveryPairAtTheRadiusAndNoneThatIsWellBeyond) {
  Generator random(3);
  const auto below = [&](uint32_t end) { return static_cast<uint32_t>(random.uniform() * end); };
  for (size_t turn = 0; turn < 200000; ++turn) {
    const uint32_t either = turn % 2 == 0 ? kMaxFeatures - below(4) : 1 + below(300);
    const uint32_t common = turn % 3 == 0 ? below(2) : below(either + 1);
    const uint32_t query = common + below(either - common + 1);
    const auto row = static_cast<float>(either + common - query);
    const auto passes = [&](const BitCutoff& cutoff) {
      return static_cast<float>(common) * cutoff.gain >= row + cutoff.least;
    };
    const double share = static_cast<double>(either - common) / either;
    ASSERT_TRUE(passes(BitCutoff::within(Metric::kJaccard, share, query)));
    ASSERT_TRUE(passes(BitCutoff::within(Metric::kHamming, either - common, query)));
    ASSERT_FALSE(passes(BitCutoff::within(Metric::kJaccard, share - 1e-6, query)));
    ASSERT_FALSE(passes(BitCutoff::nearer_than(Metric::kHamming, either - common, query, either)));
    if (either <= 300) {
      ASSERT_FALSE(passes(BitCutoff::nearer_than(Metric::kJaccard, share, query, 300)));
    }
  }
}

}  // namespace
}  // namespace pgp::match::test
