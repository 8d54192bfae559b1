// Copies that are large enough for the CPU's first pass, with short rows and without.
#include <set>

#include "core/base/text.h"
#include "cpu/index/short_rows.h"
#include "index/fixture.h"
#include "support/instruction_sets.h"
#include "support/spectra.h"

namespace pgp::index {
namespace {

using test::make_vectors;
using test::Spectrum;

constexpr uint32_t kWidth = 66;
constexpr size_t kRowCount = 33'000;
constexpr size_t kPageRows = 50;

// A row's key is its position in its page.
void set_rows(Call& call, TestIndex& index, const std::vector<Numbers>& rows, uint32_t first_page) {
  std::map<uint32_t, std::vector<TestRow>> pages;
  for (size_t i = 0; i < rows.size(); ++i) {
    pages[first_page + i / kPageRows].push_back({rows[i], {static_cast<Key>(i % kPageRows)}});
  }
  index.set_pages(call, pages);
}

std::unique_ptr<TestIndex> index_of(Spectrum spectrum, match::Metric metric) {
  test::TestCall call;
  std::vector<Numbers> rows = make_vectors(spectrum, kRowCount, kWidth, 1);
  auto index = std::make_unique<TestIndex>(call, CopyShape{metric, 0, kWidth, false, 1},
                                           std::vector(rows.begin(), rows.begin() + 200));
  // A NULL, and a row of another width.
  rows[20'001].clear();
  rows[30'001].resize(2);
  set_rows(call, *index, rows, 0);
  return index;
}

// Some patterns are far from all rows, and some queries have a filter or want every row.
std::vector<Query> queries_of(const TestIndex& index, std::vector<Numbers>& patterns) {
  std::vector<Query> queries;
  for (size_t i = 0; i < patterns.size(); ++i) {
    for (double& value : patterns[i]) value *= i % 5 == 1 ? 1024 : 1;
    queries.push_back({index.copy.quantizer()
                           .encode_query(patterns[i], Precision::kDouble)
                           .value_or(EncodedQuery{}),
                       {},
                       i == 3 ? kRowCount - 1 : (i == 4 ? 300 : 10)});
    std::array ranges{KeyRange{0, i % 6 == 0 ? 20 : 0}};
    if (i % 6 == 0 || i % 6 == 2) queries.back().filter.add(0, ranges);
  }
  return queries;
}

// Returns the kernels that ran.
std::string check_searches(const TestIndex& index, std::vector<Numbers> patterns) {
  test::TestCall call;
  const std::vector<Query> queries = queries_of(index, patterns);
  const std::vector<Candidates> found = index.search(call, queries);
  for (size_t i = 0; i < queries.size(); ++i) {
    const auto key_of = [&](const TestRow& row) {
      if (row.numbers.size() == kWidth) return true_distance(index.shape, patterns[i], row.numbers);
      return row.numbers.empty() ? HUGE_VAL : -HUGE_VAL;
    };
    std::set<const TestRow*> listed;
    size_t wrong = 0;
    for (const Candidate& candidate : found[i].rows) {
      const TestRow& row = index.row_of(candidate);
      wrong += !queries[i].filter.passes(row.keys.data()) || !listed.insert(&row).second ||
               candidate.least_distance > key_of(row);
    }
    EXPECT_TRUE(!found[i].frontier || listed.size() >= queries[i].wanted);
    for (const auto& [page, rows] : index.pages) {
      for (const TestRow& row : rows) {
        if (!queries[i].filter.passes(row.keys.data()) || listed.contains(&row)) continue;
        wrong += !(key_of(row) >= found[i].frontier.value_or(NAN));
      }
    }
    EXPECT_EQ(wrong, 0U) << "query " << i;
  }
  return comma_list(call.kernels());
}

// Short rows sit out a few passes after one in which they did not help, as for far patterns.
std::string check_with_short_rows(const TestIndex& index, const std::vector<Numbers>& patterns) {
  if (const auto rows = index.copy.derived().find<cpu::index::ShortRows>()) {
    while (rows->backoff.sits_out()) {
    }
  }
  return check_searches(index, patterns);
}

void search_often(const TestIndex& index) {
  test::TestCall call;
  std::vector<Numbers> patterns = make_vectors(Spectrum::kFalling, 160, kWidth, 9);
  index.search(call, queries_of(index, patterns));
}

std::string without_short_rows() { return test::multiplies_bytes() ? "index, bytes" : "index"; }

TEST(FirstPass, LosesNoRowOfAnyKind) {
  for (const Spectrum spectrum : test::kSpectra) {
    for (const match::Metric metric : {match::Metric::kL2, match::Metric::kInnerProduct}) {
      SCOPED_TRACE(concat(static_cast<int>(spectrum), ' ', match::info_of(metric).name));
      const auto index = index_of(spectrum, metric);
      const std::vector<Numbers> patterns = make_vectors(spectrum, 5, kWidth, 2);
      EXPECT_EQ(check_searches(*index, patterns), without_short_rows());
      search_often(*index);
      const std::string kernels = check_with_short_rows(*index, patterns);
      if (spectrum == Spectrum::kDrifting) continue;
      EXPECT_EQ(kernels, spectrum == Spectrum::kFlat ? without_short_rows() : "index, axes");
    }
  }
}

TEST(FirstPass, FollowsACopyThatChangesAndGrows) {
  const auto index = index_of(Spectrum::kFalling, match::Metric::kCosine);
  search_often(*index);
  // The new rows and the patterns lie off the axes.
  const std::vector<Numbers> patterns = make_vectors(Spectrum::kFlat, 14, kWidth, 3);
  test::TestCall call;
  set_rows(call, *index, make_vectors(Spectrum::kFlat, 2000, kWidth, 3), 630);
  index->set_pages(call, {{5, {}}, {6, {}}});
  test::for_every_byte_product(
      [&] { EXPECT_EQ(check_with_short_rows(*index, patterns), "index, axes"); });

  set_rows(call, *index, make_vectors(Spectrum::kFalling, 5000, kWidth, 4), 700);
  search_often(*index);
  EXPECT_EQ(check_with_short_rows(*index, patterns), "index, axes");
}

TEST(FirstPass, RestsShortRowsThatDoNotHelp) {
  const auto index = index_of(Spectrum::kFalling, match::Metric::kL2);
  search_often(*index);
  std::vector<Numbers> far = make_vectors(Spectrum::kFalling, 4, kWidth, 8);
  for (Numbers& pattern : far) pattern[0] = 0x1p16;
  EXPECT_EQ(check_with_short_rows(*index, far), "index, axes");
  EXPECT_EQ(check_searches(*index, far), without_short_rows());
}

TEST(FirstPass, KeepsShortRowsOnlyWhileThereIsRoom) {
  const auto index = index_of(Spectrum::kFalling, match::Metric::kL2);
  const std::vector<Numbers> patterns = make_vectors(Spectrum::kFalling, 4, kWidth, 5);
  const size_t used = test::host_memory().used();
  {
    const test::ScopedLimit limit(test::host_memory(), 8 * kMiB);
    search_often(*index);
    EXPECT_EQ(check_searches(*index, patterns), without_short_rows());
  }
  EXPECT_EQ(check_searches(*index, patterns), "index, axes");
  EXPECT_EQ(test::host_memory().used() - used, index->copy.derived().bytes(Location::kHost));
  EXPECT_TRUE(index->copy.derived().evict_one(Location::kHost));
  EXPECT_EQ(test::host_memory().used(), used);
  EXPECT_EQ(check_searches(*index, patterns), without_short_rows());
}

TEST(FirstPass, RecoversFromACancelWhileShortRowsAreMade) {
  const auto index = index_of(Spectrum::kFalling, match::Metric::kL2);
  std::vector<Numbers> patterns = make_vectors(Spectrum::kFalling, 160, kWidth, 6);
  const std::vector<Query> queries = queries_of(*index, patterns);
  size_t cancels = 0;
  for (uint64_t polls = 200; index->copy.derived().bytes(Location::kHost) == 0; polls += 20) {
    test::TestCall call(test::On::kCpu, {.threads = 1});
    call.cancel_after(polls);
    EXPECT_THROW(index->search(call, queries), test::Cancelled);
    ++cancels;
  }
  EXPECT_GT(cancels, 3U);
  EXPECT_EQ(check_searches(*index, make_vectors(Spectrum::kFalling, 4, kWidth, 7)), "index, axes");
}

}  // namespace
}  // namespace pgp::index
