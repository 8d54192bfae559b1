// patternMatch over more rows than are kept. Each further slice is searched as it arrives, from the
// leader or from a parallel worker, and is then dropped.
#pragma once

#include <atomic>
#include <mutex>

#include "core/exec/top_k.h"
#include "engine/jobs/job.h"

namespace pgp::engine {

// What a stream has found since it was last asked.
struct StreamedMatches {
  std::vector<match::Matches> of_slices;
  size_t dropped_bytes = 0;  // of the rows that were searched
};

// Throws Malformed unless the query can be asked of the table.
void require_searchable(const match::FeatureTable& table, const match::PatternQuery& query);

class PatternStream : Immovable {
 public:
  PatternStream(match::PatternQuery query, size_t kept_bytes)
      : query_(std::move(query)),
        kept_bytes_(kept_bytes),
        radius_(query_.goal.max_distance),
        best_distances_(query_.goal.k) {}

  size_t kept_bytes() const { return kept_bytes_; }
  // Whether these rows are still to be kept. If not, pass them to one of the next two.
  bool keeps(const match::FeatureTable& rows) {
    return (offered_bytes_ += rows.used_bytes()) <= kept_bytes_;
  }
  void search_for_leader(Task& task, const match::FeatureTable& rows);
  // On the thread of the worker's link. Returns the bytes of the matches.
  size_t search_for_worker(Runner& runner, const match::FeatureTable& rows);

  StreamedMatches take(Task& task);

 private:
  size_t search(Call& call, Processors<match::Processor> processors,
                const match::FeatureTable& rows);
  void search_gpu_batch(Task& task);

  const match::PatternQuery query_;
  const size_t kept_bytes_;
  std::atomic<size_t> offered_bytes_ = 0;
  std::unique_ptr<match::FeatureTable> gpu_batch_;

  std::mutex mutex_;
  std::atomic<double> radius_;  // no row beyond it is wanted any more
  TopK<double> best_distances_;
  StreamedMatches found_;
};

}  // namespace pgp::engine
