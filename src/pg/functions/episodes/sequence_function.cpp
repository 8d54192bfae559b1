// mine_sequences.
#include <algorithm>

#include "core/exec/sort.h"
#include "engine/jobs/sequence_jobs.h"
#include "pg/functions/episodes/counting_arguments.h"
#include "pg/functions/episodes/trace_input.h"
#include "pg/functions/itemsets/itemset_arguments.h"
#include "pg/functions/mining/item_remarks.h"

namespace pgp::pg {
namespace {

// A log, or an array for each sequence.
class SequenceTable {
 public:
  explicit SequenceTable(const Arguments& arguments) : table_(arguments, "table_expr") {
    const size_t columns = table_.columns().size();
    if (columns < 2 || columns > 4) {
      throw table_.wrong_column_count(
          "(sequence, time, item), (sequence, time, item, tiebreak) or (sequence, items[])");
    }
    if (columns == 2) {
      traces_.emplace(table_);
    } else {
      log_.emplace(table_, "item");
    }
  }

  const ValueType& time() const { return traces_ ? traces_->time : log_.value().time; }
  const ValueType& item() const { return traces_ ? traces_->item : log_.value().event; }
  std::optional<Remark> misplaced_time() const {
    return log_ ? log_->misplaced_time : std::nullopt;
  }
  LogInput load(SqlCall& call) const {
    return traces_ ? load_traces(call, table_, *traces_) : load_log(call, table_, log_.value());
  }

 private:
  TableExpr table_;
  std::optional<TraceColumns> traces_;
  std::optional<LogColumns> log_;
};

// Builds int[] values that are not empty, in memory that it reuses.
class IntArray {
 public:
  // Returns the elements, to be filled in.
  int32* begin(size_t size) {
    words_.resize(kHeaderWords + size);
    auto* array = reinterpret_cast<ArrayType*>(words_.data());
    SET_VARSIZE(array, words_.size() * sizeof(int32));
    array->ndim = 1;
    array->dataoffset = 0;
    array->elemtype = INT4OID;
    ARR_DIMS(array)[0] = static_cast<int>(size);
    ARR_LBOUND(array)[0] = 1;
    return &words_[kHeaderWords];
  }
  Datum datum() const { return PointerGetDatum(words_.data()); }

 private:
  static constexpr size_t kHeaderWords = ARR_OVERHEAD_NONULLS(1) / sizeof(int32);

  Buffer<int32> words_;
};

void add_patterns(SqlCall& call, const LogInput& log, const PatternList& patterns) {
  const auto types = static_cast<Code>(log.events.size());
  Texts texts(log.events.values());
  TextArray item_array;
  IntArray step_array;
  Buffer<Code> items;
  ResultSet& results = call.results();
  results.expect(patterns.size());
  for (size_t i = 0; i < patterns.size(); ++i) {
    patterns.prefetch(i + PatternList::kLookAhead);
    const Pattern pattern = patterns[i];
    int32* steps = step_array.begin(pattern.codes.size());
    int32 step = 0;
    items.clear();
    for (const Code code : pattern.codes) {
      const bool begins_step = code >= types;
      items.push_back(begins_step ? code - types : code);
      *steps++ = step += begins_step ? 1 : 0;
    }
    results.add(item_array.of(texts, items), step_array.datum(), Int32GetDatum(items.size()),
                Int64GetDatum(pattern.count), support_datum(pattern.count, log.sequence_count));
  }
}

}  // namespace

PGP_FUNCTION(mine_sequences) {
  const SequenceTable table(call.arguments());
  const CountingArguments counting(call.arguments(), table.time(), table.misplaced_time());
  const itemsets::Query query = itemset_query(call.arguments());
  if (query.kind != episodes::Kind::kAll && call.arguments().datum("max_gap")) {
    throw Error(ErrorCode::kInvalidArgument,
                concat("max_gap cannot be used with kind \"",
                       query.kind == episodes::Kind::kClosed ? "closed" : "maximal", "\""),
                "Limit the patterns with max_span instead, or use kind => 'all'.",
                "Under max_gap a part of a pattern may be rarer than the whole.");
  }
  const std::optional<ItemsArgument> containing = items_argument(call, "containing", table.item());
  if (const std::optional<Remark>& warning = counting.warning()) call.remark(*warning);
  const LogInput log = table.load(call);

  engine::MineSequences job{log.input.id, {}};
  episodes::SequenceRequest& request = job.request;
  request.limits = counting.in(log.scale).limits;
  request.thresholds.min_count = query.thresholds.least_count(log.sequence_count);
  request.selection = query.selection;
  request.kind = query.kind;
  // A min_gap that no step can keep comes with a max_gap of 0, and leaves only single steps.
  if (request.limits.min_gap > request.limits.max_gap)
    request.limits = {.max_span = 0, .min_gap = 1};
  if (containing) {
    Buffer<Code>& items = request.containing;
    items = find_named(call, Family::kItemsets, log.events, containing->texts, containing->name);
    parallel_sort(call, std::span(items));
    items.resize(std::unique(items.begin(), items.end()) - items.begin());
  }
  add_patterns(call, log, call.compute(job));
}

}  // namespace pgp::pg
