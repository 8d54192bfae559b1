// What passes over a link besides jobs and their results. See docs/internals/engine.md.
//
//   backend: Hello, session id          engine: Verdict [, whether it stands in, ring]
//   backend: number, bytes held, job    engine: any Progress and Warnings, then a result and Usage
//
// A Failure may come at any time, and ends the link and its call.
#pragma once

#include <array>
#include <cstdint>
#include <istream>
#include <string>
#include <type_traits>

#include "core/base/text.h"
#include "core/memory/memory_budget.h"
#include "engine/jobs/job.h"

namespace pgp::engine {

// A hash of all sources, which cmake/build_id.cmake makes. `make install` may replace the engine or
// the library while the other runs, and only equal builds understand each other.
extern const std::array<uint8_t, 32> kBuildId;

// Every job, so that each has a number.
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
using Catalog = JobList<
    struct Begin, struct End,
    // status_jobs.h
    struct Alive, struct Status, struct ListResident, struct ListDevices,
    // cache_jobs.h
    struct WouldKeep, struct HasKey, struct EvictIfStale, struct Open, struct NoteNewInput,
    struct Keep, struct NoteSize, struct EndSite, struct DropRelation, struct Release,
    // input_builder.h
    struct AppendColumns, struct OpenFeed, struct FeedColumns, struct CloseFeed,
    // build_jobs.h
    struct BuildBaskets, struct BuildLog, struct BuildSeries, struct BuildFeatures,
    struct WidenFeatures, struct StreamFeatures, struct TakeMatches,
    // match_jobs.h
    struct MatchPattern, struct FetchFeatures, struct AnticipateKnn, struct KnnJoin,
    struct KnnClassify, struct KnnRegress,
    // cluster_jobs.h
    struct FindRepeatedId, struct Kmeans, struct Dbscan, struct Hdbscan, struct ScoreOutliers,
    // index_jobs.h
    struct SearchIndex, struct MakeIndexCopy, struct HasIndexDrifted, struct CompareIndexPages,
    struct ReplaceIndexPages, struct EndIndexUpdate,
    // itemset_jobs.h
    struct MineItemsets, struct MineRules, struct CountItemsets, struct MineTopRules,
    struct Recommend,
    // episode_jobs.h
    struct MineEpisodes, struct MineEpisodeRules, struct CountEpisodes, struct FindOccurrences,
    struct FollowFunnel, struct MineSequences, struct MeasureEpisodeRules,
    // fingerprint_jobs.h
    struct FingerprintBaskets, struct FingerprintLog,
    // series_jobs.h
    struct MatchSeries, struct ProfileSeries, struct DiscoverWindows>;

// The socket lies in the data directory, in a folder whose contents base backups leave out.
inline constexpr const char* kSocketFolder = "pg_stat_tmp";
inline constexpr const char* kSocketPath = "pg_stat_tmp/pg_patterns.sock";

// Hello and Verdict are all that different builds exchange, and so must never change.
struct Hello {
  static constexpr uint64_t kMagic = 0x736e'7274'7470'6770;

  uint64_t magic = kMagic;
  std::array<uint8_t, 32> build{};
};

enum class Verdict : uint8_t {
  kWelcome,
  kRefused,  // the backend is of another build than the installed engine
  kRetired,  // this engine takes no more calls; start another
};

struct Begin {
  Settings call;
  TaskSettings task;
  Fault fault = Fault::kNone;
  int32_t fault_at = 0;
};

struct End {};

enum class Reply : uint8_t { kProgress, kWarning, kResult, kFailure };

struct Progress {
  std::string phase;
  double share = 0;
};

struct Warning {
  std::string message;
  std::string detail;
};

// What the call has done and held so far.
struct Usage {
  WorkReport work;
  size_t held_bytes = 0;  // by the engine
  size_t peak_bytes = 0;  // by both sides
  bool fault_has_struck = false;
};

struct Failure {
  // After the two kinds of retry the call may fit later: beside small calls, or in its turn.
  enum class Kind : uint8_t { kError, kRetry, kRetryInTurn, kOutOfMemory, kInternal };

  Kind kind = Kind::kInternal;
  ErrorCode code = ErrorCode::kEngineFailed;
  std::string message{};
  std::string hint{};
  std::string detail{};
};

// What the other side of a link holds for a call, which counts against its limit on this side too.
class PeerCharge : Immovable {
 public:
  explicit PeerCharge(MemoryBudget& budget) : budget_(budget) {}
  ~PeerCharge() { budget_.refund_alone(bytes_); }

  void set(size_t bytes) {
    if (bytes > bytes_) {
      budget_.charge_alone(bytes - bytes_);
    } else {
      budget_.refund_alone(bytes_ - bytes);
    }
    bytes_ = bytes;
  }
  size_t own_bytes() const { return budget_.used() - bytes_; }

 private:
  MemoryBudget& budget_;
  size_t bytes_ = 0;
};

// The server's limits for the engine, as lines of text on the engine's standard input.
struct Limits {
  std::string line() const { return concat(host_bytes, ' ', gpu_bytes, '\n'); }
  friend std::istream& operator>>(std::istream& in, Limits& limits) {
    return in >> limits.host_bytes >> limits.gpu_bytes;
  }
  bool operator==(const Limits&) const = default;

  size_t host_bytes = MemoryBudget::kUnlimited;
  size_t gpu_bytes = 0;  // 0 is half of what is free
};

}  // namespace pgp::engine
