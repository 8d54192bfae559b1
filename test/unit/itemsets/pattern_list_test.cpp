#include "core/mining/pattern_list.h"

#include <algorithm>
#include <random>

#include "core/mining/thresholds.h"
#include "itemsets/fixtures.h"

namespace pgp::test {
namespace {

TEST(PatternList, JoinsAndSortsLikeAPlainSort) {
  struct Shape {
    size_t patterns;
    uint64_t counts;
    size_t sizes;
    uint64_t codes;
  };
  // Small groups, ties beyond the packed key, one large group, and counts too wide for a key.
  for (const Shape shape : {Shape{30000, 5000, 9, 100}, Shape{20000, 2, 90, 2},
                            Shape{70000, 1, 1, UINT32_MAX}, Shape{500, UINT64_MAX, 3, 5}}) {
    std::mt19937_64 random(shape.patterns);
    std::vector<Found> expected(shape.patterns);
    std::vector<PatternList> parts(3);
    for (Found& found : expected) {
      found.count = random() % shape.counts;
      found.items.resize(1 + random() % shape.sizes);
      for (size_t i = found.items.size() * 3 / 4; i < found.items.size(); ++i) {
        found.items[i] = random() % shape.codes;
      }
      parts[random() % 3].add({found.items, found.count});
    }
    std::ranges::sort(expected, [](const Found& a, const Found& b) {
      return ranks_before({a.items, a.count}, {b.items, b.count});
    });
    TestCall call;
    PatternList all = PatternList::join(call, parts);
    all.sort(call);
    EXPECT_TRUE(to_found(all) == expected) << shape.patterns;
  }
}

TEST(TopKThreshold, RisesToTheKthCount) {
  TopKThreshold threshold(3, 2);
  threshold.report(std::vector<uint64_t>{9, 5});
  EXPECT_EQ(threshold.threshold(), 2U);
  threshold.report(std::vector<uint64_t>{4});
  EXPECT_EQ(threshold.threshold(), 4U);
  threshold.report(std::vector<uint64_t>{3, 9, 7});
  EXPECT_EQ(threshold.threshold(), 7U);
}

}  // namespace
}  // namespace pgp::test
