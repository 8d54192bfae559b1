// patternMatch and patternMatch_as.
#include "cpu/match/processor.h"
#include "pg/base/settings.h"
#include "pg/call/processors.h"
#include "pg/call/sql_call.h"
#include "pg/functions/match/example_sink.h"
#include "pg/functions/match/match_arguments.h"
#include "pg/functions/match/match_results.h"
#include "pg/functions/match/worker_filter.h"
#include "pg/scan/packing_node.h"

namespace pgp::pg {
namespace {

struct Request {
  const MatchColumns& columns;
  match::MetricOptions options;
  match::Goal goal;
  std::span<const double> pattern;

  ExampleSink::Options sink_options() const {
    return {.sorts_ids = false, .pattern_width = pattern.size()};
  }
  std::unique_ptr<MatchResults> new_results(Call& call) const {
    return MatchResults::make(call, columns.types[0], goal.k);
  }
};

// Searches the rows while they are read. It keeps them as long as they fit `allowance`, and from
// then on fills two small tables in turn.
class StreamingSink : public ExampleSink {
 public:
  StreamingSink(SqlCall& call, const Request& request, size_t allowance, MatchResults& results)
      : ExampleSink(call, request.columns, request.sink_options()),
        call_(call),
        request_(request),
        // A row is scanned sooner than it is copied to the GPU, so only the setting sends it there.
        processors_(device_settings().device == engine::DeviceSetting::kGpu
                        ? call.device().match_processors()
                        : Processors<match::Processor>(
                              call, [&call] { return cpu::make_match_processor(call); }, nullptr)),
        stream_(call, processors_, request.options, table->is_double, request.pattern, request.goal,
                results),
        row_bytes_(table->rows().row_bytes() + sizeof(int64_t)),
        allowance_(allowance),
        keeps_rows_(allowance > 0) {
    plan_slice();
  }

  void row(const Datum* values, const bool* nulls) override {
    ExampleSink::row(values, nulls);
    if (held_bytes() >= slice_end_) [[unlikely]] {
      next_slice();
    }
  }

  // Returns the whole table, if it was kept.
  std::shared_ptr<ExampleTable> finish_search() {
    submit(true);
    return keeps_rows_ ? finish() : nullptr;
  }

  // Of the rows that were not kept.
  size_t rows_without_shares() const { return rows_without_shares_; }

 private:
  size_t held_bytes() const {
    return table->count() * row_bytes_ + (table->unsorted_ids ? table->unsorted_ids->bytes() : 0);
  }

  void plan_slice() {
    slice_end_ = held_bytes() + stream_.slice_bytes(keeps_rows_);
    if (keeps_rows_) slice_end_ = std::min(slice_end_, allowance_);
  }

  void submit(bool waits) {
    const size_t left_out = table->check_for(request_.options, request_.columns.source.argument());
    if (!keeps_rows_) rows_without_shares_ += left_out;
    std::string phase = call_.phase();
    const double progress = call_.progress();
    call_.compute([&] {
      stream_.submit(*table, searched_);
      if (waits) stream_.finish();
    });
    call_.begin_phase(std::move(phase));
    call_.set_progress(progress);
    searched_ = table->count();
  }

  void next_slice() {
    const bool is_too_large = keeps_rows_ && held_bytes() >= allowance_;
    keeps_rows_ = keeps_rows_ && !is_too_large;
    submit(is_too_large);
    if (!keeps_rows_) {
      if (is_too_large) table = nullptr;
      std::swap(table, spare_);
      if (!table) table = new_table();
      table->clear_rows();
      table->zero_rows = 0;
      if (table->unsorted_ids) table->unsorted_ids.emplace(request_.columns.types[0]);
      searched_ = 0;
    }
    plan_slice();
  }

  SqlCall& call_;
  const Request& request_;
  std::shared_ptr<ExampleTable> spare_;
  Processors<match::Processor> processors_;
  match::MatchStream stream_;
  size_t row_bytes_;
  size_t allowance_;
  bool keeps_rows_;
  size_t searched_ = 0;
  size_t slice_end_ = 0;
  size_t rows_without_shares_ = 0;
};

// A first call lets parallel workers drop rows, and so has nothing to keep. A second call shows
// that keeping them is likely to pay.
bool should_filter_in_workers(SqlCall& call, const Request& request, size_t allowance) {
  constexpr size_t kLargestK = 1 << 20;
  const bool is_selective =
      request.goal.k <= kLargestK ||
      (request.goal.k == match::kEveryRow && request.goal.max_distance < match::kInfinity);
  if (!is_selective || !can_pack(request.columns.source.plan())) return false;
  const size_t number_bytes = NumberDecoder(request.columns.types, 1).needs_double() ? 8 : 4;
  const std::optional<uint64_t> rows = call.unkept_rows();
  return !rows || *rows > allowance / (request.pattern.size() * number_bytes + sizeof(int64_t));
}

std::shared_ptr<ExampleTable> read_and_search(SqlCall& call, const Request& request,
                                              MatchResults& results) {
  // A growing table holds a little more than it uses, and the search needs room too.
  const size_t allowance =
      std::min(call.cache_allowance() / 8 * 7, call.room_for(workspace::kKeptRows));
  std::optional<RowFilterRecipe> filter;
  if (should_filter_in_workers(call, request, allowance)) {
    filter = worker_filter(request.options, request.goal, request.pattern);
  }
  StreamingSink sink(call, request, filter ? 0 : allowance, results);
  call.read(request.columns.source, sink, filter ? &*filter : nullptr);
  std::shared_ptr<ExampleTable> kept = sink.finish_search();
  call.skip_rows(kNoShares, sink.rows_without_shares());
  return kept;
}

std::unique_ptr<MatchResults> search_resident(SqlCall& call, const Request& request,
                                              const ExampleTable& table) {
  if (table.count() > 0 && table.width != request.pattern.size()) {
    throw wrong_width(request.columns.source.argument(), table.first_id, table.width, "the pattern",
                      request.pattern.size());
  }
  return call.compute([&] {
    std::unique_ptr<MatchResults> results = request.new_results(call);
    Processors<match::Processor> processors = call.device().match_processors();
    match::MatchStream(call, processors, request.options, table.is_double, request.pattern,
                       request.goal, *results)
        .search_resident(table);
    return results;
  });
}

}  // namespace

PGP_FUNCTION(pattern_match) {
  const Arguments& arguments = call.arguments();
  const TableExpr source(arguments, "table_expr");
  const match::MetricOptions options = pattern_metric_options(arguments);
  const match::MetricInfo& metric = match::info_of(options.metric);
  const match::Goal goal = pattern_goal(arguments);
  const IdType id_type(arguments);
  const MatchColumns columns(source, id_type, Outcome::kNone, metric);
  const std::optional<Buffer<double>> pattern = pattern_argument(arguments, options);
  if (!pattern) return;

  const Request request{columns, options, goal, *pattern};
  std::unique_ptr<MatchResults> results;
  const auto table =
      call.load<ExampleTable>(source, ExampleSink::layout(columns, request.sink_options()), [&] {
        results = request.new_results(call);
        return read_and_search(call, request, *results);
      });
  if (table) call.skip_rows(kNoShares, table->check_for(options, source.argument()));
  if (!results) results = search_resident(call, request, *table);
  results->write(id_type, call.results());
}

}  // namespace pgp::pg
