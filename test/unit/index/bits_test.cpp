// A copy of bit strings loses nothing, so its bounds are all but the distances.
#include "core/base/text.h"
#include "index/fixture.h"
#include "support/instruction_sets.h"

namespace pgp::index {
namespace {

using match::Metric;

double plain_distance(Metric metric, const Numbers& pattern, const Numbers& row) {
  double differing = 0;
  double either = 0;
  for (size_t i = 0; i < row.size(); ++i) {
    differing += std::abs(pattern[i] - row[i]);
    either += std::max(pattern[i], row[i]);
  }
  return metric == Metric::kHamming || either == 0 ? differing : differing / either;
}

// The first has no bit set, and the second all.
std::vector<Numbers> make_bits(size_t count, size_t width) {
  std::mt19937 random(width);
  std::vector<Numbers> rows{Numbers(width, 0), Numbers(width, 1)};
  while (rows.size() < count) {
    std::ranges::generate(rows.emplace_back(width), [&] { return random() % 3 == 0 ? 1 : 0; });
  }
  return rows;
}

std::vector<Candidates> search(Call& call, const TestIndex& index,
                               std::span<const Numbers> patterns, size_t wanted) {
  std::vector<Query> queries;
  for (const Numbers& pattern : patterns) {
    queries.push_back(
        {index.copy.quantizer().encode_query(pattern, Precision::kDouble).value_or(EncodedQuery{}),
         {},
         wanted});
  }
  return index.search(call, queries);
}

void check_bounds(test::On device, size_t count, uint32_t width, size_t patterns) {
  test::TestCall call(device);
  const std::vector<Numbers> rows = make_bits(count, width);
  for (const Metric metric : {Metric::kHamming, Metric::kJaccard}) {
    TestIndex index(call, {metric, 0, width}, {rows[0]});
    index.fill(call, rows);
    index.set_pages(call, {{99, {{Numbers(width + 1, 0)}, {Numbers()}}}});
    const auto found = search(call, index, std::span(rows).first(patterns), count + 2);
    for (size_t i = 0; i < patterns; ++i) {
      ASSERT_EQ(found[i].rows.size(), count + 2);
      // A row of another width comes first, and one that is NULL last.
      EXPECT_EQ(found[i].rows[0].least_distance, -HUGE_VAL);
      ASSERT_TRUE(index.row_of(found[i].rows.back()).numbers.empty());
      for (const Candidate& row : std::span(found[i].rows).subspan(1, count)) {
        const double distance = plain_distance(metric, rows[i], index.row_of(row).numbers);
        ASSERT_LE(row.least_distance, distance) << count << " rows of " << width;
        const bool is_whole = distance == std::floor(distance);
        ASSERT_GE(row.least_distance, is_whole ? distance : distance * (1 - 1e-5));
      }
    }
  }
}

class BitCopy : public OnDevice {};
ON_BOTH_DEVICES(BitCopy);

TEST_P(BitCopy, BoundsAreTightAroundTheEdgesOfPanelsAndWords) {
  for (const uint32_t edge : {32, 64, 256, 992}) {
    for (const uint32_t size : {edge - 1, edge, edge + 1}) {
      check_bounds(GetParam(), 40, size, 9);
      check_bounds(GetParam(), size, 5, 1);
    }
  }
  check_bounds(GetParam(), 5, 65536, 4);
}

TEST(InstructionSets, AllCountTheBitsOfACopy) {
  test::for_every_instruction_set([] { check_bounds(test::On::kCpu, 40, 1100, 5); });
}

TEST_P(BitCopy, ProposesFewOfManyRowsThatTie) {
  test::TestCall call(GetParam());
  const std::vector<Numbers> rows = make_bits(30000, 2);
  TestIndex index(call, {Metric::kHamming, 0, 2}, {rows[0]});
  index.fill(call, rows);
  const Candidates found = std::move(search(call, index, std::span(rows).first(1), 64)[0]);
  EXPECT_EQ(comma_list(call.kernels()), "index");
  EXPECT_GE(found.rows.size(), 64U);
  EXPECT_LE(found.rows.size(), 128U);
  EXPECT_EQ(found.frontier, 0);
  for (const Candidate& row : found.rows) EXPECT_EQ(index.row_of(row).numbers, rows[0]);
}

}  // namespace
}  // namespace pgp::index
