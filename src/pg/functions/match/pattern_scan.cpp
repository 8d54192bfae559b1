#include "pg/functions/match/pattern_scan.h"

#include "cpu/match/processor.h"
#include "engine/jobs/match_jobs.h"
#include "pg/base/settings.h"
#include "pg/feed/leader_feed.h"
#include "pg/functions/match/worker_filter.h"
#include "pg/scan/packing_node.h"

namespace pgp::pg {
namespace {

class PatternSink : public ExampleSink {
 public:
  PatternSink(SqlCall& call, const PatternRequest& request, size_t allowance, MatchResults& results)
      : ExampleSink(call, request.columns, request.sink_options()),
        call_(call),
        request_(request),
        results_(results),
        // A row is scanned sooner than it is copied to the GPU, so only the setting sends it there.
        streams_to_gpu_(device_settings().device == engine::DeviceSetting::kGpu),
        on_cpu_(
            call, [&call] { return cpu::make_match_processor(call); }, nullptr),
        allowance_(allowance) {
    plan_slice();
  }

  void row(const Datum* values, const bool* nulls) override {
    decode(values, nulls);
    if (slice->used_bytes() >= slice_end_) [[unlikely]] {
      end_slice();
    }
  }

  using ExampleSink::open_feed;
  using ExampleSink::rows_seen;

  // The read has given so many `rows`.
  Examples finish_scan(uint64_t rows, bool has_feed) {
    const bool is_whole = keeps_rows();
    if (!is_whole) {
      search_slice();
      collect();
    }
    if (has_feed) take_in_fed_rows(rows);
    Examples examples = allowance_ > 0 ? finish() : Examples{std::move(facts)};
    examples.is_whole = is_whole;
    examples.input.bytes += passed_bytes_;
    return examples;
  }

 private:
  bool keeps_rows() const { return kept_bytes_ < allowance_; }

  void plan_slice() {
    if (keeps_rows()) {
      slice_end_ = std::min(call_.jobs().slice_bytes(), allowance_ - kept_bytes_);
      return;
    }
    // On the CPU, a slice should stay in its cache.
    slice_end_ = std::min(call_.slice_bytes(streams_to_gpu_ ? 8 * kMiB : 512 * kKiB),
                          call_.room_for(workspace::kStreamedRows));
    if (const size_t limit = engine_limits().host_bytes; streams_to_gpu_ && limit > 0) {
      slice_end_ = std::min(slice_end_, limit / workspace::kStreamedRows.divisor);
    }
  }

  void end_slice() {
    if (keeps_rows()) {
      kept_bytes_ += slice->used_bytes();
      append_slice();
      // Slices that are searched reuse their memory, which a slot of the ring does not allow.
      if (!keeps_rows()) slice = new_slice();
    } else {
      search_slice();
    }
    plan_slice();
  }

  void search_slice() {
    facts.check_for(request_.options, request_.columns.source.argument());
    if (slice->count() == 0) return;
    std::string phase = call_.phase();
    const double progress = call_.progress();
    collect();
    call_.timed([&] {
      match::PatternQuery query = request_.query(results_.radius());
      if (streams_to_gpu_) {
        // The engine searches it while the next is read.
        engine::MatchSlice job{slice, std::move(query)};
        under_way_ = call_.jobs().start(job);
      } else {
        results_.take(find_nearest(call_, on_cpu_, *slice, match::Stay::kPassing, query));
      }
    });
    call_.begin_phase(std::move(phase));
    call_.set_progress(progress);
    passed_bytes_ += slice->used_bytes();
    slice->clear_rows();
  }

  void collect() {
    if (under_way_) call_.timed([&] { results_.take(under_way_->get()); });
    under_way_.reset();
  }

  SqlCall& call_;
  const PatternRequest& request_;
  MatchResults& results_;
  bool streams_to_gpu_;
  Processors<match::Processor> on_cpu_;
  std::optional<Dispatcher::Pending<engine::MatchSlice>> under_way_;
  size_t allowance_;
  size_t slice_end_ = 0;
  size_t kept_bytes_ = 0;
  size_t passed_bytes_ = 0;
};

bool is_selective(const match::Goal& goal) {
  constexpr size_t kLargestK = 1 << 20;
  return goal.k <= kLargestK ||
         (goal.k == match::kEveryRow && goal.max_distance < match::kInfinity);
}

}  // namespace

Examples scan_for_pattern(SqlCall& call, const PatternRequest& request, const CacheLookup& lookup,
                          MatchResults& results) {
  const TableExpr& source = request.columns.source;
  const size_t allowance = lookup.opened().allowance;
  // Rows that pass through the leader of a parallel read slow it down. That is worth it only once a
  // second call shows that keeping them pays.
  const bool spares_leader =
      can_pack(source.plan()) && (allowance == 0 || !lookup.opened().is_repeat);
  const bool feeds =
      spares_leader && allowance > 0 && lookup.is_for_server() && may_feed(call, source);
  const bool filters = spares_leader && !feeds && is_selective(request.goal);

  // Beside a feed the leader gets only odd rows, and those that the workers found no room for.
  const size_t own_allowance = feeds ? ceil_div(allowance, 8) : allowance;
  PatternSink sink(call, request, filters ? 0 : own_allowance, results);
  std::optional<RowFilterRecipe> recipe;
  if (feeds) recipe = sink.open_feed(allowance);
  if (filters) recipe = worker_filter(request.options, request.goal, request.pattern);
  const uint64_t rows = call.read(source, sink, recipe ? &*recipe : nullptr);
  Examples examples = sink.finish_scan(rows, feeds);
  if (filters) examples.input.bytes += (rows - sink.rows_seen) * request.row_bytes();
  return examples;
}

}  // namespace pgp::pg
