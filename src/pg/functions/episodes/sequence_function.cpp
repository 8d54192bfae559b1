// mine_sequences.
#include "engine/jobs/episode_jobs.h"
#include "pg/functions/episodes/log_arguments.h"
#include "pg/functions/episodes/log_input.h"
#include "pg/functions/itemsets/itemset_arguments.h"

namespace pgp::pg {
namespace {

// The table_expr of mine_sequences: an event log, or an array for each sequence.
class SequenceTable {
 public:
  explicit SequenceTable(const Arguments& arguments) : table_(arguments, kTableExpr) {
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
                Int64GetDatum(pattern.count),
                float8_or_null(ratio(pattern.count, log.sequence_count)));
  }
}

}  // namespace

const Declaration kMineSequences{
    "mine_sequences",
    {kTableExpr, kMinSupport, kMinCount, kMaxSpan, kMinGap, kMaxGap, kKind, kMinSize, kMaxSize,
     kTopK, kContaining, kParams},
    "items text[], steps int[], size int, count bigint, support float8",
    top_k_rows};
PGP_FUNCTION(mine_sequences, kMineSequences) {
  const SequenceTable table(arguments);
  const CountingArguments counting(arguments, table.time(), table.misplaced_time());
  const itemsets::Query query = itemset_query(arguments);
  if (query.kind != episodes::Kind::kAll && arguments.datum(kMaxGap)) {
    throw Error(ErrorCode::kInvalidArgument,
                concat("max_gap cannot be used with kind \"",
                       query.kind == episodes::Kind::kClosed ? "closed" : "maximal", "\""),
                "Limit the patterns with max_span instead, or use kind => 'all'.",
                "Under max_gap a part of a pattern may be rarer than the whole.");
  }
  const std::optional<NamedItems> containing = items_argument(call, kContaining, table.item());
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
  if (containing) request.containing = noticed_codes_of(call, log.events, *containing);
  add_patterns(call, log, call.compute(job));
}

}  // namespace pgp::pg
