#include <algorithm>
#include <array>

#include "core/match/best_matches.h"
#include "match/fixture.h"

namespace pgp::match::test {
namespace {

class Stream : public KernelTest {
 protected:
  // Small integers, so that many rows tie.
  const Examples rows = [] {
    Generator random(11);
    return random.examples(5000, 4, [&] { return std::floor(random.uniform() * 5); });
  }();
  const Example pattern{0, {1, 2, 3, 4.5}, {}};

  std::vector<Match> expected(size_t k) const {
    const Oracle oracle({Metric::kL1}, rows);
    std::vector<Match> matches;
    for (const Example& row : rows) matches.push_back({oracle.distance(pattern, row), row.id});
    std::sort(matches.begin(), matches.end());
    matches.resize(std::min(k, matches.size()));
    return matches;
  }

  // Slices of 700 rows, which take turns in two tables.
  void stream_into(Call& call, MatchSink& sink, size_t k) const {
    Processors<Processor> processors = processors_for(call, GetParam().kernel);
    MatchStream stream(call, processors, {Metric::kL1}, false, pattern.numbers, {k}, sink);
    std::array<FeatureTable, 2> tables;
    for (size_t begin = 0; begin < rows.size(); begin += 700) {
      FeatureTable& table = tables[begin / 700 % 2];
      table.clear_rows();
      for (size_t i = begin; i < std::min(rows.size(), begin + 700); ++i) append(table, rows[i]);
      stream.submit(table, 0);
    }
    stream.finish();
  }
};
FOR_EVERY_VARIANT(Stream);

TEST_P(Stream, EveryKernelMergesTheBestOfAllSlices) {
  for (const size_t k : {size_t{1}, size_t{40}, size_t{1000}, kEveryRow}) {
    TestCall call(GetParam().device);
    BestMatches best(call, k);
    stream_into(call, best, k);
    EXPECT_TRUE(std::ranges::equal(best.sorted(), expected(k))) << k;
  }
}

TEST_P(Stream, SearchesAResidentTableAgainAndAgain) {
  const auto table = table_of(rows, false);
  for (const size_t k : {3, 300}) {
    TestCall call(GetParam().device);
    Processors<Processor> processors = processors_for(call, GetParam().kernel);
    BestMatches best(call, k);
    MatchStream(call, processors, {Metric::kL1}, false, pattern.numbers, {k}, best)
        .search_resident(*table);
    EXPECT_TRUE(std::ranges::equal(best.sorted(), expected(k))) << k;
    EXPECT_EQ(table->derived().bytes(Place::kGpu) > 0, GetParam().device == On::kGpu);
  }
}

// It wants the larger id to win, so it depends on getting every tie.
class ReversedIds : public MatchSink {
 public:
  ReversedIds(Call& call, size_t k) : best(call, k) {}

  double radius() const override { return best.radius(); }
  bool orders_ids() const override { return true; }
  void take(const FeatureTable& table, size_t first_row,
            std::span<const Neighbour> nearest) override {
    for (const Neighbour& row : nearest) best.add({row.distance, -table.ids[first_row + row.row]});
  }

  BestMatches best;
};

TEST_P(Stream, GivesEveryTieToASinkThatOrdersTheIds) {
  std::vector<Match> reversed = expected(kEveryRow);
  for (Match& match : reversed) match.id = -match.id;
  std::sort(reversed.begin(), reversed.end());
  for (const size_t k : {1, 3, 25}) {
    TestCall call(GetParam().device);
    ReversedIds sink(call, k);
    stream_into(call, sink, k);
    EXPECT_TRUE(std::ranges::equal(sink.best.sorted(), std::span(reversed).first(k))) << k;
  }
}

}  // namespace
}  // namespace pgp::match::test
