#include "engine/jobs/pattern_stream.h"

#include "cpu/families.h"

namespace pgp::engine {
namespace {

using match::FeatureTable;

// A row is scanned sooner than it is copied to the GPU, so only the setting sends it there.
Processors<match::Processor> on_cpu(Call& call) {
  return {call, [&call] { return cpu::make_match_processor(call); }, nullptr};
}

// The search of one slice ends before a cancel would be noticed.
class SliceHost : public Environment {
  void poll() override {}
  bool chooses_gpu(const Cost& /*cost*/) override { return false; }
  void warn(const std::string& /*message*/, const std::string& /*detail*/) override {}
};

}  // namespace

void require_searchable(const FeatureTable& table, const match::PatternQuery& query) {
  require(query.goal.k > 0 && !query.goal.exclude_self && !query.pattern.empty() &&
          !match::info_of(query.options.metric).is_mixed && table.cardinalities.empty() &&
          suits(table, query.options) &&
          (table.count() == 0 || table.width == query.pattern.size()));
}

size_t PatternStream::search(Call& call, Processors<match::Processor> processors,
                             const FeatureTable& rows) {
  require_searchable(rows, query_);
  const size_t k = query_.goal.k;
  match::Matches matches = find_nearest(
      call, processors, rows, match::Residency::kTransient,
      {query_.options, {k, radius_}, Buffer<double>(std::span(query_.pattern)), query_.wants_ties});

  const std::lock_guard lock(mutex_);
  found_.dropped_bytes += rows.used_bytes();
  if (matches.rows.empty()) return 0;
  for (size_t i = 0; k != match::kEveryRow && i < std::min(k, matches.rows.size()); ++i) {
    best_distances_.offer(matches.rows[i].distance);
  }
  if (const double* kth = best_distances_.kth()) radius_ = *kth;
  // The kilobyte stands for the entry in of_slices, whose length a message bounds.
  const size_t bytes = kKiB + matches.rows.bytes() + matches.id_images.bytes();
  found_.of_slices.push_back(std::move(matches));
  return bytes;
}

size_t PatternStream::search_for_worker(Runner& runner, const FeatureTable& rows) {
  const std::shared_ptr<MemoryBudget> leaders_budget = BudgetScope::current();
  SliceHost host;
  Call call(runner.resources, {}, host);
  const BudgetScope charged(leaders_budget);
  return search(call, on_cpu(call), rows);
}

void PatternStream::search_for_leader(Task& task, const FeatureTable& rows) {
  Call& call = task.call();
  if (task.device_settings().device != DeviceSetting::kGpu) {
    search(call, on_cpu(call), rows);
    return;
  }
  // A slice alone is not worth a launch.
  require_searchable(rows, query_);
  if (!gpu_batch_) {
    gpu_batch_ = rows.copy(call);
  } else {
    require(gpu_batch_->is_double == rows.is_double && gpu_batch_->is_packed == rows.is_packed &&
            gpu_batch_->width == rows.width);
    std::ranges::copy(rows.values(), gpu_batch_->append_but_values(rows));
  }
  const size_t full =
      std::min(call.slice_bytes(4 * kMiB), call.available_for(workspace::kStreamedRows));
  if (gpu_batch_->used_bytes() >= full) search_gpu_batch(task);
}

void PatternStream::search_gpu_batch(Task& task) {
  if (!gpu_batch_) return;
  require(gpu_batch_->is_consistent());
  search(task.call(), task.device().match_processors(), *gpu_batch_);
  gpu_batch_->clear_rows();
}

StreamedMatches PatternStream::take(Task& task) {
  search_gpu_batch(task);
  const std::lock_guard lock(mutex_);
  return std::exchange(found_, {});
}

}  // namespace pgp::engine
