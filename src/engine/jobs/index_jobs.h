// Searching an index's copy, and bringing it up to date. See docs/internals/index.md.
#pragma once

#include "core/index/search.h"
#include "core/index/unranked_rows.h"
#include "engine/jobs/job.h"

namespace pgp::engine {

// An index's pages form so many branches, each with the version of its last change.
inline constexpr size_t kIndexBranches = 256;

struct IndexQuery {
  Buffer<double> patterns;  // end to end
  index::Precision precision = index::Precision::kDouble;
  index::Filter filter;
  size_t wanted = 0;
  index::UnrankedKinds unranked{};  // to come first among the candidates
};

struct SearchIndex {
  enum class Outcome : uint8_t {
    kAnswered,
    kStale,        // the call now has the claim to update the copy, and must end that
    kUnavailable,  // there is no room for a copy or the lists, or its update has stalled
  };

  struct Result {
    Outcome outcome = Outcome::kUnavailable;
    // Nothing for a pattern that a copy cannot serve.
    std::vector<std::optional<index::Candidates>> candidates{};
    // The number of the update that begins. The backend reads no page for the update before it has
    // this.
    uint64_t update = 0;
    // The rest describes the stale copy, if there is one.
    std::optional<InputId> copy{};
    Buffer<index::PageVersion> branches{};
    uint32_t fitted_pages = 0;  // of the index when the copy was made
    size_t most_rows = 0;       // that it has held
    size_t changed_rows = 0;    // since its fit was last looked at
  };

  Result run(Task& task) const;

  ReadIdentity identity{};
  // The metapage's version, read after the caller's snapshot was taken.
  index::PageVersion version = 0;
  // Set once the call has updated the copy.
  std::optional<InputId> copy;
  IndexQuery query;
};

// Puts an empty copy in place of any other. Gives nothing if there is no memory for it, which ends
// the update.
struct MakeIndexCopy {
  std::optional<InputId> run(Task& task);

  ReadIdentity identity{};
  Origin origin;
  index::CopyShape shape;
  uint32_t pages = 0;
  Buffer<std::byte> sample;  // none ends the update too
};

// Whether the copy should be made anew for rows like these.
struct HasIndexDrifted {
  bool run(Task& task) const;

  InputId copy = 0;
  Buffer<std::byte> sample;
};

// Returns the pages of which the copy has another version.
struct CompareIndexPages {
  Buffer<uint32_t> run(Task& task) const;

  InputId copy = 0;
  uint32_t branch = 0;
  uint32_t first_page = 0;
  Buffer<index::PageVersion> versions;
};

struct ReplaceIndexPages {
  void run(Task& task) const;

  InputId copy = 0;
  index::PageRows rows;
};

// Ends an update, with what the metapage said before any other page was read.
struct EndIndexUpdate {
  void run(Task& task) const;

  InputId copy = 0;
  uint64_t update = 0;
  index::PageVersion version = 0;
  Buffer<index::PageVersion> branches;
  uint32_t pages = 0;
};

}  // namespace pgp::engine
