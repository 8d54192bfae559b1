#include "core/shards/fingerprint.h"

#include <set>
#include <vector>

#include "support/test_call.h"

namespace pgp::shards {
namespace {

uint64_t of_baskets(const std::vector<std::vector<Code>>& baskets) {
  test::TestCall call;
  itemsets::Lists lists;
  for (const std::vector<Code>& items : baskets) {
    lists.values.append(items);
    lists.end_list();
  }
  return fingerprint(call, lists);
}

// Of two sequences and two types of event. A record is {time, tiebreak, sequence, event}.
uint64_t of_log(const std::vector<episodes::Record>& records) {
  test::TestCall call;
  return fingerprint(
      call, episodes::make_timeline(call, Buffer<episodes::Record>(std::span(records)), 2, 2));
}

TEST(Fingerprint, FollowsTheBasketsAndNotTheirOrder) {
  EXPECT_EQ(of_baskets({{0, 1}, {2, 3}, {}}), of_baskets({{}, {3, 2}, {1, 0}}));
  const std::set all{of_baskets({{0, 1}, {2, 3}}),
                     of_baskets({{0, 2}, {1, 3}}),
                     of_baskets({{0, 3}, {1, 2}}),
                     of_baskets({{0, 1, 2}, {3}}),
                     of_baskets({{1}, {2, 3}}),
                     of_baskets({{0, 1}, {2, 3}, {}}),
                     of_baskets({{0, 1}, {2, 3}, {2, 3}, {2, 3}}),
                     of_baskets({})};
  EXPECT_EQ(all.size(), 8);
}

TEST(Fingerprint, FollowsTheSequencesAndNotTheirOrder) {
  EXPECT_EQ(of_log({{1, 0, 0, 0}, {2, 0, 0, 1}, {3, 0, 1, 0}}),
            of_log({{3, 0, 0, 0}, {2, 0, 1, 1}, {1, 0, 1, 0}}));
  const std::set all{of_log({{1, 0, 0, 0}, {2, 0, 0, 1}, {3, 0, 1, 0}}),
                     of_log({{1, 0, 0, 1}, {2, 0, 0, 0}, {3, 0, 1, 0}}),
                     of_log({{1, 0, 0, 0}, {2, 0, 1, 1}, {3, 0, 1, 0}}),
                     of_log({{1, 0, 0, 0}, {1, 0, 0, 1}, {3, 0, 1, 0}}),
                     of_log({{1, 0, 0, 0}, {1, 1, 0, 1}, {3, 0, 1, 0}}),
                     of_log({{1, 1, 0, 0}, {1, 0, 0, 1}, {3, 0, 1, 0}})};
  EXPECT_EQ(all.size(), 6);
}

}  // namespace
}  // namespace pgp::shards
