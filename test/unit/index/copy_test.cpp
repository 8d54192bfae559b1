// A copy that changes, filters, and lists that are cut short.
#include <set>

#include "index/fixture.h"
#include "support/errors.h"

namespace pgp::index {
namespace {

constexpr CopyShape kShape{match::Metric::kL2, 0, 10, false, 2};

class Maker {
 public:
  std::vector<TestRow> rows(size_t count) {
    std::vector<TestRow> made;
    for (Numbers& numbers : make_rows(Data::kUniform, kShape, count, random())) {
      // NULLs, rows of another width, and a NaN.
      const unsigned kind = random() % 300;
      if (kind < 2) numbers.resize(kind);
      if (kind == 2) numbers[3] = NAN;
      made.push_back({numbers, {key(), key()}});
    }
    return made;
  }

  Filter filter() {
    Filter made;
    for (unsigned left = random() % 3; left > 0; --left) {
      std::vector<KeyRange> ranges(std::array{0, 1, 1, 3, 30}[random() % 5]);
      for (KeyRange& range : ranges) {
        range.low = static_cast<Key>(random() % 100) - 50;
        range.high = range.low - 1 + static_cast<Key>(random() % (ranges.size() == 1 ? 60 : 3));
      }
      const uint32_t column = random() % 2;
      asked.back().emplace_back(column, ranges);
      made.add(column, ranges);
    }
    return made;
  }

  // Without Filter's own methods.
  bool passes(size_t search, const TestRow& row) const {
    return std::ranges::all_of(asked[search], [&](const auto& condition) {
      const Key key = row.keys[condition.first];
      return std::ranges::any_of(
          condition.second, [&](KeyRange range) { return range.low <= key && key <= range.high; });
    });
  }

  std::mt19937 random{16};
  std::vector<std::vector<std::pair<uint32_t, std::vector<KeyRange>>>> asked;

 private:
  Key key() { return random() % 30 == 0 ? kNullKey : static_cast<Key>(random() % 100) - 50; }
};

// As an index orders it.
double key_of(const Numbers& pattern, const TestRow& row) {
  if (row.numbers.empty()) return HUGE_VAL;
  if (row.numbers.size() != pattern.size() || std::isnan(row.numbers[3])) return -HUGE_VAL;
  return true_distance(kShape, pattern, row.numbers);
}

void check_searches(Call& call, const TestIndex& index, Maker& maker, size_t count) {
  const std::vector<Numbers> patterns = make_rows(Data::kUniform, kShape, count, maker.random());
  std::vector<Query> queries;
  maker.asked.clear();
  for (const Numbers& pattern : patterns) {
    maker.asked.emplace_back();
    queries.push_back(
        {index.copy.quantizer().encode_query(pattern, Precision::kDouble).value_or(EncodedQuery{}),
         maker.filter(), size_t{1} << maker.random() % 11});
  }
  const std::vector<Candidates> found = index.search(call, queries);
  for (size_t i = 0; i < count; ++i) {
    std::set<const TestRow*> listed;
    for (const Candidate& candidate : found[i].rows) {
      const TestRow& row = index.row_of(candidate);
      ASSERT_TRUE(maker.passes(i, row) && listed.insert(&row).second);
      ASSERT_LE(candidate.least_distance, key_of(patterns[i], row));
      ASSERT_LE(candidate.least_distance, found[i].frontier.value_or(HUGE_VAL));
    }
    ASSERT_TRUE(!found[i].frontier || listed.size() >= queries[i].wanted);
    for (const auto& [page, rows] : index.pages) {
      for (const TestRow& row : rows) {
        ASSERT_EQ(queries[i].filter.passes(row.keys.data()), maker.passes(i, row));
        if (!maker.passes(i, row) || listed.contains(&row)) continue;
        ASSERT_GE(key_of(patterns[i], row), found[i].frontier.value_or(NAN));
      }
    }
  }
}

class Copy : public OnDevice {};
ON_BOTH_DEVICES(Copy);

TEST_P(Copy, FollowsItsPages) {
  Maker maker;
  test::TestCall first;
  TestIndex index(first, kShape, make_rows(Data::kUniform, kShape, 9, 1));
  for (int round = 0; round < 60 && !HasFailure(); ++round) {
    test::TestCall call(GetParam(), {.threads = 3, .slice_bytes = 8 * kKiB});
    check_searches(call, index, maker, std::array{1, 2, 4, 9, 19}[round % 5]);
    std::map<uint32_t, std::vector<TestRow>> changed;
    for (unsigned left = 1 + maker.random() % 8; left > 0; --left) {
      changed[maker.random() % 120] = maker.rows(maker.random() % 3 * 37);
    }
    index.set_pages(call, changed);
    if (round % 20 == 19) {
      index.copy.drop_pages_from(call, 70);
      index.pages.erase(index.pages.lower_bound(70), index.pages.end());
    }
    size_t rows = 0;
    for (const auto& page : index.pages) rows += page.second.size();
    EXPECT_EQ(index.copy.rows(), rows);
  }
}

TEST_P(Copy, OfManyRowsIsSearchedInRounds) {
  Maker maker;
  test::TestCall call(GetParam());
  TestIndex index(call, kShape, make_rows(Data::kUniform, kShape, 9, 1));
  for (uint32_t page = 0; page < 90; ++page) index.set_pages(call, {{page, maker.rows(1000)}});
  for (const size_t count : {1, 11}) check_searches(call, index, maker, count);
  index.set_pages(call, {{3, maker.rows(5)}, {88, maker.rows(1200)}});
  check_searches(call, index, maker, 3);
}

TEST_P(Copy, OfEqualRowsGivesAsManyAsAreWanted) {
  test::TestCall call(GetParam());
  const CopyShape shape{match::Metric::kL2, 0, 4};
  const std::vector<Numbers> rows = make_rows(Data::kAllEqual, shape, 40000, 1);
  TestIndex index(call, shape, {rows[0]});
  index.fill(call, rows);
  std::vector<Query> queries;
  queries.push_back(
      {index.copy.quantizer().encode_query(rows[0], Precision::kDouble).value_or(EncodedQuery{}),
       {},
       50});
  const std::vector<Candidates> found = index.search(call, queries);
  EXPECT_GE(found[0].rows.size(), 50U);
  EXPECT_EQ(found[0].frontier, 0);
}

TEST_P(Copy, IsSearchedWithoutRoomOnTheGpu) {
  Maker maker;
  test::TestCall call(GetParam());
  TestIndex index(call, kShape, make_rows(Data::kUniform, kShape, 9, 1));
  index.set_pages(call, {{0, maker.rows(5000)}});
  const test::ScopedLimit limit(test::gpu_memory(), 64 * kKiB);
  check_searches(call, index, maker, 3);
  EXPECT_EQ(index.copy.derived().bytes(Location::kGpu), 0U);
}

TEST(Changes, TouchOnlyTheirOwnPanels) {
  Maker maker;
  test::TestCall call;
  TestIndex index(call, kShape, make_rows(Data::kUniform, kShape, 9, 1));
  for (uint32_t page = 0; page < 600; ++page) index.set_pages(call, {{page, maker.rows(20)}});
  const size_t panels = index.copy.panels();
  for (uint32_t page = 0; page < 600; page += 7) {
    const uint64_t before = index.copy.generation();
    index.set_pages(call, {{page, maker.rows(20)}});
    size_t changed = 0;
    index.copy.for_each_change(before, [&](size_t) { ++changed; });
    EXPECT_TRUE(changed >= 1 && changed <= 3) << changed;
  }
  EXPECT_LE(index.copy.panels(), panels + 1);
}

TEST(Changes, ThatFindNoMemoryLoseNoRow) {
  Maker maker;
  test::TestCall call;
  TestIndex index(call, kShape, make_rows(Data::kUniform, kShape, 9, 1));
  index.set_pages(call, {{0, maker.rows(6000)}});
  const std::map<uint32_t, std::vector<TestRow>> more{{0, maker.rows(1000)}};
  size_t failures = 0;
  for (size_t room = 0;; room += 16 * kKiB, ++failures) {
    const auto error = test::error_of([&] {
      const test::ScopedLimit limit(test::host_memory(), room);
      index.set_pages(call, more);
    });
    check_searches(call, index, maker, 2);
    if (error != ErrorCode::kOutOfMemory) break;
  }
  EXPECT_GT(failures, 10U);
  EXPECT_EQ(index.copy.rows(), 1000U);
}

}  // namespace
}  // namespace pgp::index
