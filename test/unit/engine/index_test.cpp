// Connections that search and update one copy of an index.
#include <future>

#include "engine/fixture.h"

namespace pgp::engine {
namespace {

using Outcome = SearchIndex::Outcome;

constexpr uint32_t kWidth = 512;
constexpr uint32_t kPageRows = 100;

class IndexJobs : public testing::TestWithParam<test::On> {
 protected:
  void SetUp() override {
    if (GetParam() == test::On::kGpu) {
      SKIP_WITHOUT_GPU();
    }
  }

  std::unique_ptr<Client> connect() {
    return std::make_unique<Client>(server_, ++sessions_, settings_for(GetParam()));
  }

  // As a backend would, for an index whose version is its number of pages.
  static SearchIndex::Result search(Client& client, uint32_t seen,
                                    const std::atomic<uint32_t>& pages, double value,
                                    index::Key first = 0) {
    SearchIndex job = index_search(seen, value, kWidth, first);
    SearchIndex::Result result = client.run(job);
    if (result.outcome != Outcome::kStale) return result;
    const uint32_t now = pages;
    job.copy = result.copy ? result.copy : client.run(index_copy(kWidth));
    const InputId copy = job.copy.value_or(0);
    for (const uint32_t page :
         client.run(CompareIndexPages{copy, 0, 0, Buffer<index::PageVersion>(now, 1)})) {
      client.run(index_page(copy, page, kPageRows, kWidth));
    }
    client.run(index_update_to(copy, now, result.update));
    return client.run(job);
  }

  static std::vector<uint64_t> handles_of(const SearchIndex::Result& result) {
    std::vector<uint64_t> handles;
    for (const std::optional<index::Candidates>& candidates : result.candidates) {
      if (!candidates) continue;
      for (const index::Candidate& row : candidates->rows) handles.push_back(row.handle);
    }
    return handles;
  }

 private:
  Server server_{{.host_bytes = 256 * kMiB}, [] { return false; }};
  std::atomic<SessionId> sessions_ = 0;
};

INSTANTIATE_TEST_SUITE_P(Devices, IndexJobs, testing::Values(test::On::kCpu, test::On::kGpu));

TEST_P(IndexJobs, EachSearchHasAllThatItsCallerSaw) {
  std::atomic<uint32_t> pages = 12;
  const auto work = [&](unsigned seed) {
    std::mt19937 random(seed);
    const std::unique_ptr<Client> client = connect();
    for (int round = 0; round < 40; ++round) {
      const uint32_t seen = random() % 4 == 0 ? ++pages : pages.load();
      // Each has a filter of its own, which leaves the nearest row as the first that passes.
      const uint64_t row = seen * kPageRows - 1 - random() % 200;
      const auto handles =
          handles_of(search(*client, seen, pages, 0, static_cast<index::Key>(row)));
      ASSERT_FALSE(handles.empty());
      EXPECT_EQ(std::ranges::min(handles), row);
    }
  };
  std::vector<std::future<void>> clients;
  for (unsigned seed = 0; seed < 6; ++seed) {
    clients.push_back(std::async(std::launch::async, work, seed));
  }
  for (std::future<void>& client : clients) client.get();
  EXPECT_EQ(connect()->run(ListResident{}).size(), 1U);
}

TEST_P(IndexJobs, AnUpdateThatBeganBeforeASearchDoesNotServeIt) {
  const std::unique_ptr<Client> loader = connect();
  const std::unique_ptr<Client> later = connect();
  const uint64_t update = loader->run(index_search(1, 7, kWidth)).update;
  auto waiting =
      std::async(std::launch::async, [&] { return later->run(index_search(2, 7, kWidth)); });
  while (!later->has_heard_progress) loader->run(HasKey{});
  const InputId copy = loader->run(index_copy(kWidth)).value_or(0);
  loader->run(index_update_to(copy, 1, update));
  EXPECT_EQ(waiting.get().outcome, Outcome::kStale);
}

TEST_P(IndexJobs, AStalledUpdateHoldsNobodyUpAndIsTakenOver) {
  const std::atomic<uint32_t> pages = 2;
  const std::unique_ptr<Client> other = connect();
  ASSERT_EQ(search(*other, 2, pages, 7).outcome, Outcome::kAnswered);

  std::unique_ptr<Client> stalled = connect();
  const SearchIndex::Result stale = stalled->run(index_search(3, 7, kWidth));
  ASSERT_EQ(stale.outcome, Outcome::kStale);
  // A search that the copy still serves does not wait at all.
  EXPECT_EQ(other->run(index_search(2, 7, kWidth)).outcome, Outcome::kAnswered);
  stalled->run(CompareIndexPages{stale.copy.value_or(0), 0, 0, Buffer<index::PageVersion>(3, 1)});
  EXPECT_EQ(other->run(index_search(2, 7, kWidth)).outcome, Outcome::kUnavailable);

  stalled = nullptr;
  SearchIndex::Result result;
  while (result.outcome == Outcome::kUnavailable) result = search(*other, 2, pages, 150);
  EXPECT_EQ(std::ranges::count(handles_of(result), 150), 1);
}

}  // namespace
}  // namespace pgp::engine
