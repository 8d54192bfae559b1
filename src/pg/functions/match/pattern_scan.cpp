#include "pg/functions/match/pattern_scan.h"

#include "cpu/match/processor.h"
#include "engine/jobs/match_jobs.h"
#include "pg/base/settings.h"
#include "pg/functions/match/worker_feed.h"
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
    ++rows_seen_;
    decode(values, nulls);
    if (slice->used_bytes() >= slice_end_) [[unlikely]] {
      end_slice();
    }
  }

  uint64_t rows_seen() const { return rows_seen_; }

  // `fed` rows have gone straight from parallel workers to the engine.
  Examples finish_scan(uint64_t fed) {
    const bool is_whole = keeps_rows();
    if (!is_whole) {
      search_slice();
      collect();
    }
    const size_t expected = kept_rows_ + slice->count() + fed;
    Examples examples = allowance_ > 0 ? finish() : Examples{std::move(facts)};
    if (examples.input.count != expected) {
      throw engine::StartOver(Error(ErrorCode::kEngineFailed,
                                    "a parallel worker could not pass its rows to the engine"));
    }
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
  }

  void end_slice() {
    if (keeps_rows()) {
      kept_bytes_ += slice->used_bytes();
      kept_rows_ += slice->count();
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
  uint64_t rows_seen_ = 0;
  size_t kept_rows_ = 0;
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
  size_t allowance = lookup.opened().allowance;
  // Rows that pass through the leader of a parallel read slow it down. That is worth it only once a
  // second call shows that keeping them pays.
  const bool spares_leader =
      can_pack(source.plan()) && (allowance == 0 || !lookup.opened().is_repeat);
  const bool feeds = spares_leader && allowance > 0 && lookup.is_for_server() &&
                     call.jobs().has_link() && call.jobs().is_first_attempt();
  const bool filters = spares_leader && !feeds && is_selective(request.goal);

  std::optional<RowFilterRecipe> recipe;
  if (feeds) {
    const uint64_t ticket = call.jobs().run(engine::OpenFeed{allowance, request.expected_bytes()});
    recipe = worker_feed(ticket, request.pattern.size(), request.columns.are_bits);
    // The leader gets only odd rows, and those that the workers found no room for.
    allowance = ceil_div(allowance, 8);
  } else if (filters) {
    recipe = worker_filter(request.options, request.goal, request.pattern);
    allowance = 0;
  }
  PatternSink sink(call, request, allowance, results);
  const uint64_t rows = call.read(source, sink, recipe ? &*recipe : nullptr);
  const uint64_t unseen = rows - sink.rows_seen();
  Examples examples = sink.finish_scan(feeds ? unseen : 0);
  if (filters) examples.input.bytes += unseen * request.row_bytes();
  return examples;
}

}  // namespace pgp::pg
