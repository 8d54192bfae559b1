// Whatever comes through the socket, the engine goes on.
#include <poll.h>

#include "engine/fixture.h"
#include "engine/jobs/cluster_jobs.h"
#include "engine/jobs/episode_jobs.h"
#include "engine/jobs/itemset_jobs.h"
#include "engine/jobs/messages.h"
#include "engine/jobs/series_jobs.h"

namespace pgp::engine {
namespace {

class Script : public Writer<Script> {
 public:
  void write(std::span<const std::byte> more) {
    bytes.insert(bytes.end(), more.begin(), more.end());
  }

  template <class... Jobs>
  void add(const Jobs&... jobs) {
    (put(Catalog::number_of<Jobs>(), size_t{0}, jobs), ...);
  }

  std::vector<std::byte> bytes;
};

void add_matching(Script& script) {
  const ReadIdentity identity{{1}, {2}, Scope::kServer, 0};
  const auto labelled = [] {
    BuildFeatures job = build_of(ramp(6, 2));
    job.last.features->outcomes.assign(6, 1);
    job.last.features->codes.assign(6, 0);
    job.last.features->cardinalities = {1};
    job.label_codes = first_numbers<Code>(2);
    job.nominal_codes.push_back(first_numbers<Code>(1));
    return job;
  };
  const auto mixed = [] {
    KnnProblem problem{1, 1, {match::Metric::kGower}, {2}};
    problem.nominal_codes.push_back(first_numbers<Code>(1));
    return problem;
  };
  // A damaged round may have kept an input under another key, which ListResident would show.
  script.add(DropRelation{0, 0});
  script.add(append_of(ramp(4, 2)), WidenFeatures{{1, 1}}, build_of(ramp(3, 3, 4)),
             MatchPattern{0, match::Residency::kResident, nearest_to(1, 3, 2)},
             AnticipateKnn{0, {}, {3}, 5}, KnnJoin{{0, 0, {}, {2}}}, labelled(),
             KnnClassify{mixed()}, KnnRegress{mixed()}, Keep{0, identity, {}, {}}, Open{identity},
             NoteNewInput{}, StreamFeatures{nearest_to(1, 2, 2), 0}, append_of(ramp(3, 2)),
             TakeMatches{}, ListResident{}, Release{});
}

void add_clusters(Script& script) {
  const auto with = [](InputId second) { return KnnProblem{0, second, {}, {}}; };
  script.add(build_of(ramp(7, 2)), build_of(ramp(2, 2)), FindRepeatedId{0}, Kmeans{with(0), {3}},
             Kmeans{with(1), {2}, true, true}, Dbscan{with(0), 2, 2}, Hdbscan{with(0), 2, 2},
             ScoreOutliers{with(0), 2}, ScoreOutliers{with(1), 2, {}, true});
}

void add_index(Script& script) {
  SearchIndex updated = index_search(0, 1, 3);
  updated.copy = 0;
  // The first job drops the copy of the round before.
  script.add(EvictIfStale{{kIndexName.key, {9}, Scope::kServer, 0}}, index_search(5, 1, 3),
             index_copy(3), CompareIndexPages{0, 1, 0, first_numbers<index::PageVersion>(3)},
             index_page(0, 1, 4, 3), index_page(0, 1, 2, 3),
             HasIndexDrifted{0, index_copy(3).sample}, index_update_to(0, 5, 0), updated,
             index_search(5, 2, 3), build_of(ramp(3, 2)), FetchFeatures{1}, HasKey{kIndexName.key});
}

void add_itemsets(Script& script) {
  CountItemsets count{0, {}, first_numbers<Code>(3)};
  count.sets.values = first_numbers<Code>(2);
  count.sets.end_list();
  script.add(random_baskets(5, 4, 1), MineItemsets{0, {0.2, {}}, {}, {}, first_numbers<Code>(1)},
             MineRules{0, {{}, 1}}, count);
}

void add_episodes(Script& script) {
  const episodes::MiningRequest request = episodes_within(3, 1);
  CountEpisodes count{0, request.counting, {}};
  count.episodes.add({first_numbers<Code>(2)});
  script.add(random_log(9, 3, 1), MineEpisodes{0, request}, MineEpisodeRules{0, request}, count,
             FindOccurrences{0, request.counting, first_numbers<Code>(2)});
}

CloseFeed closing(size_t lists) {
  CloseFeed job{std::vector<ValueImages>(lists)};
  for (ValueImages& known : job.known_values) {
    for (const char* image : {"a", "bc"}) known.push_back(image);
  }
  return job;
}

void add_rules(Script& script) {
  Recommend offer{0, {{}, {}, Buffer<double>(1, 0.5), first_numbers<Code>(3)}, 2};
  offer.rules.antecedents.values.push_back(0);
  offer.rules.antecedents.end_list();
  offer.rules.consequents.values.push_back(2);
  offer.rules.consequents.end_list();
  script.add(OpenFeed{1}, closing(1), random_baskets(5, 4, 1),
             MineTopRules{0, {.max_p = 1}, {first_numbers<Code>(3)}}, offer);
}

void add_sequences(Script& script) {
  MeasureEpisodeRules measure{0, episodes_within(3, 1).counting, {}, {}};
  measure.rules.add({first_numbers<Code>(2)});
  const MineSequences mine{0, {.thresholds = {{}, 1}, .containing = first_numbers<Code>(1)}};
  FollowFunnel funnel{0, {.pattern = first_numbers<Code>(3)}};
  funnel.request.without.push_back({1, 0});
  script.add(OpenFeed{2}, closing(2), random_log(9, 3, 1), mine, measure, funnel);
}

void add_series(Script& script) {
  BuildSeries build{{.times = first_numbers<int64_t>(7)}, 1, first_numbers<Code>(1)};
  build.last.runs.push_back({0, 7});
  build.last.rests.push_back({2, 5});
  for (int i = 0; i < 7; ++i) build.last.numbers.push_back(i * i % 5);
  script.add(build, MatchSeries{0, {.pattern = first_numbers<double>(3), .band = 1}},
             ProfileSeries{0, {}, {3}}, ProfileSeries{0, 0, {2}});
  for (int i = 0; i < 7; ++i) build.last.numbers.push_back(i % 3);
  build.channels = 2;
  script.add(build, MatchSeries{1, {.pattern = first_numbers<double>(6), .band = 1}},
             DiscoverWindows{0, {.length = 3, .clock = {series::Step{1, 2}, 1}}},
             DiscoverWindows{1, {.k = 2}, true});
}

// Returns how many bytes the engine answers with before it hangs up.
size_t converse(Server& server, const std::vector<std::byte>& bytes) {
  const Descriptor socket = socket_to(server);
  send(socket.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  std::array<char, 4096> reply{};
  size_t total = 0;
  // A damaged size may leave it waiting for more.
  for (pollfd watched{socket.number(), POLLIN, 0}; total < kMiB && poll(&watched, 1, 1000) > 0;) {
    const ssize_t received = recv(socket.number(), reply.data(), reply.size(), 0);
    if (received <= 0) break;
    total += received;
  }
  return total;
}

TEST(Fuzz, DamagedJobsEndOnlyTheirLink) {
  Server server({.host_bytes = 64 * kMiB}, [] { return false; });
  std::mt19937 random(15);
  for (const auto add_jobs : {add_matching, add_index, add_itemsets, add_rules, add_episodes,
                              add_sequences, add_series, add_clusters}) {
    Script script;
    script.put(Hello{.build = kBuildId}, SessionId{1});
    script.add(Begin{{.max_results = 1000}, settings_for(test::On::kCpu, 8 * kMiB)});
    const size_t first = script.bytes.size();
    add_jobs(script);
    const size_t last = script.bytes.size();
    script.bytes.resize(last + 32 * kKiB, std::byte{0xff});

    const size_t whole = converse(server, script.bytes);
    unsigned broke_off = 0;
    unsigned went_through = 0;
    for (int round = 0; round < 2000; ++round) {
      std::vector<std::byte> damaged = script.bytes;
      for (unsigned hits = 1 + random() % 2; hits > 0; --hits) {
        const std::array<size_t, 5> values{0, 1, 2, 255, random()};
        damaged[first + random() % (last - first)] = static_cast<std::byte>(values[random() % 5]);
      }
      ++(converse(server, damaged) < whole ? broke_off : went_through);
    }
    EXPECT_GT(broke_off, 300U);
    EXPECT_GT(went_through, 300U);
    EXPECT_EQ(converse(server, script.bytes), whole);
  }
}

}  // namespace
}  // namespace pgp::engine
