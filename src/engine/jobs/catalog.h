// Every job, so that each has a number.
#pragma once

#include <cstdint>
#include <type_traits>

namespace pgp::engine {

template <class... Jobs>
struct JobList {
  template <class Job>
  static constexpr uint8_t number_of() {
    static_assert((std::is_same_v<Job, Jobs> || ...));
    uint8_t number = 0;
    static_cast<void>(((++number, std::is_same_v<Job, Jobs>) || ...));
    return number - 1;
  }
};

// Begin and End are no jobs, but enclose those of one call.
using Catalog =
    JobList<struct Begin, struct End,
            // status_jobs.h
            struct Alive, struct Status, struct ListResident, struct ListDevices,
            // cache_jobs.h
            struct WouldKeep, struct HasKey, struct EvictIfStale, struct Open, struct Keep,
            struct NoteSize, struct EndSite, struct DropRelation, struct Release,
            // input_builder.h
            struct AppendColumns, struct OpenFeed, struct FeedColumns, struct CloseFeed,
            // build_jobs.h
            struct BuildBaskets, struct BuildLog, struct BuildSeries, struct BuildFeatures,
            struct WidenFeatures, struct StreamFeatures, struct TakeMatches,
            // match_jobs.h
            struct MatchPattern, struct FetchFeatures, struct AnticipateKnn, struct KnnJoin,
            struct KnnClassify, struct KnnRegress,
            // index_jobs.h
            struct SearchIndex, struct MakeIndexCopy, struct CompareIndexPages,
            struct ReplaceIndexPages, struct EndIndexUpdate,
            // itemset_jobs.h
            struct MineItemsets, struct MineRules, struct CountItemsets,
            // rule_jobs.h
            struct MineTopRules, struct Recommend,
            // episode_jobs.h
            struct MineEpisodes, struct MineEpisodeRules, struct CountEpisodes,
            struct FindOccurrences,
            // sequence_jobs.h
            struct MineSequences, struct MeasureEpisodeRules,
            // fingerprint_jobs.h
            struct FingerprintBaskets, struct FingerprintLog,
            // series_jobs.h
            struct MatchSeries, struct ProfileSeries>;

}  // namespace pgp::engine
