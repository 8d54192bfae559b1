#include "core/match/match_stream.h"

namespace pgp::match {

MatchStream::MatchStream(Call& call, Processors<Processor>& processors,
                         const MetricOptions& options, bool table_is_double,
                         std::span<const double> pattern, const Goal& goal, MatchSink& sink)
    : call_(call),
      processors_(processors),
      space_(options, table_is_double),
      pattern_(pattern),
      goal_(goal),
      sink_(sink) {}

size_t MatchStream::slice_bytes(bool rows_are_kept) const {
  size_t preferred = is_on_gpu_ ? 8 * kMiB : 512 * kKiB;
  if (rows_are_kept && !is_on_gpu_ && call_.threads() > 2) preferred = 64 * kMiB;
  // Two slices are held at a time, with what is found in them.
  return std::min(call_.slice_bytes(preferred), call_.room_for(workspace::kStreamedRows));
}

Problem MatchStream::problem_of(const Slice& slice) const {
  return {space_, slice.table->rows().part(slice.begin, slice.end), one_row(pattern_), slice.goal,
          slice.is_resident ? slice.table : nullptr};
}

MatchStream::Slice MatchStream::start(const FeatureTable& table, size_t begin, bool is_resident) {
  Slice slice{&table, begin, table.count(), is_resident, goal_};
  slice.goal.max_distance = std::min(goal_.max_distance, sink_.radius());
  // One more row shows whether the k-th has ties.
  if (sink_.orders_ids() && goal_.k != kEveryRow) ++slice.goal.k;
  slice.processor = &processors_.pick(estimate_cost(call_, problem_of(slice)));
  is_on_gpu_ = slice.processor->place() == Place::kGpu;
  start_pass(slice);
  return slice;
}

void MatchStream::start_pass(Slice& slice) {
  const Problem problem = problem_of(slice);
  const Attempt attempt{slice.processor->choose_kernel(problem)};
  call_.note_kernel(name_of(attempt.kernel));
  slice.pass = slice.processor->start(problem, Buffer<RowNumber>(1, 0), attempt);
}

void MatchStream::deliver(Slice& slice) {
  for (;;) {
    Ranking ranking(call_, problem_of(slice), 0, 1);
    complete_pass(call_, *slice.pass, *slice.processor, processors_, ranking);
    ranking.sort();
    const std::span<const Neighbour> nearest = ranking.neighbours(0);
    const bool may_miss_ties = slice.goal.k != kEveryRow && nearest.size() > goal_.k &&
                               nearest[goal_.k].distance == nearest[goal_.k - 1].distance;
    if (!may_miss_ties) return sink_.take(*slice.table, slice.begin, nearest);
    slice.goal = {.max_distance = nearest.back().distance};
    start_pass(slice);
  }
}

void MatchStream::submit(const FeatureTable& table, size_t begin) {
  if (begin == table.count()) return finish();
  Slice next = start(table, begin, false);
  finish();
  under_way_ = std::move(next);
  // Only the GPU works while the caller reads on.
  if (!is_on_gpu_) finish();
}

void MatchStream::finish() {
  if (under_way_) deliver(*under_way_);
  under_way_.reset();
}

void MatchStream::search_resident(const FeatureTable& table) {
  if (table.count() == 0) return;
  Slice whole = start(table, 0, true);
  deliver(whole);
}

}  // namespace pgp::match
