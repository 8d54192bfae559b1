// mine_sequences, count_sequences, sequence_occurrences and funnel.
#include "core/exec/sort.h"
#include "engine/jobs/episode_jobs.h"
#include "pg/functions/episodes/log_arguments.h"
#include "pg/functions/episodes/log_input.h"
#include "pg/functions/itemsets/itemset_arguments.h"
#include "pg/functions/mining/item_remarks.h"
#include "pg/types/numbers.h"

namespace pgp::pg {
namespace {

using episodes::kJoins;

constexpr Argument kPatternsExpr = table_argument("patterns_expr");
constexpr Argument kPatternItems{"items", TEXTARRAYOID, kRequired};
constexpr Argument kPatternSteps{"steps", INT4ARRAYOID, kRequired};
constexpr Argument kFunnelSteps{"steps", TEXTARRAYOID, kRequired};
constexpr Argument kWithout{"without", TEXTARRAYOID};
constexpr const char* kSequenceColumns =
    "items text[], steps int[], size int, count bigint, support float8";
constexpr const char* kStepsHint =
    "Give each item the number of its step, as in '{1,1,2}' for two items and then a third.";

// The table_expr of sequential patterns: an event log, or an array for each sequence.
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

  const ValueType& item() const { return traces_ ? traces_->item : log_.value().event; }
  CountingArguments counting(const Arguments& arguments) const {
    if (traces_) return {arguments, traces_->time};
    return {arguments, log_.value().time, log_.value().misplaced_time};
  }
  LogInput load(SqlCall& call, const CountingArguments& counting) const {
    if (const std::optional<Remark>& warning = counting.warning()) call.remark(*warning);
    return traces_ ? load_traces(call, table_, *traces_) : load_log(call, table_, log_.value());
  }

 private:
  TableExpr table_;
  std::optional<TraceColumns> traces_;
  std::optional<LogColumns> log_;
};

episodes::Limits sequence_limits(const CountingArguments& counting, const LogInput& log) {
  const episodes::Limits limits = counting.in(log.scale).limits;
  // A min_gap that no step can keep comes with a max_gap of 0, and leaves only single steps.
  if (limits.min_gap > limits.max_gap) return {.max_span = 0, .min_gap = 1};
  return limits;
}

// Builds int[] values, in memory that it reuses.
class IntArray {
 public:
  // Returns the elements, to be filled in.
  int32* begin(size_t size) {
    words_.resize(kHeaderWords + size);
    auto* array = reinterpret_cast<ArrayType*>(words_.data());
    SET_VARSIZE(array, size > 0 ? words_.size() * sizeof(int32) : sizeof(ArrayType));
    array->ndim = size > 0 ? 1 : 0;
    array->dataoffset = 0;
    array->elemtype = INT4OID;
    ARR_DIMS(array)[0] = static_cast<int>(size);
    ARR_LBOUND(array)[0] = 1;
    return words_.data() + kHeaderWords;
  }
  Datum datum() const { return PointerGetDatum(words_.data()); }

 private:
  static constexpr size_t kHeaderWords = ARR_OVERHEAD_NONULLS(1) / sizeof(int32);

  Buffer<int32> words_;
};

// The patterns are in the form of episodes::mine_sequences(), with the codes of `dictionary`.
void add_patterns(SqlCall& call, const LogInput& log, const Dictionary& dictionary,
                  const PatternList& patterns) {
  const auto types = static_cast<Code>(dictionary.size());
  Texts texts(dictionary.values());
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

// Appends for each of so many items whether it begins a step. Returns what is wrong with `steps`
// instead, as words that follow "steps".
std::optional<std::string> read_steps(Call& call, const NumberColumn& column, Datum steps,
                                      size_t items, Buffer<bool>& begins_step) {
  check_episode_size(items);
  const NumberRun run = column.open(steps);
  if (run.count != items) return concat("of length ", run.count, " for items of length ", items);
  Buffer<double> numbers(items);
  column.copy_in_chunks(run, numbers.data(), [&] { call.check(); });
  double last = 0;
  for (const double step : numbers) {
    if (std::isnan(step)) return "with a NULL";
    if (step != last + 1 && (step != last || step == 0)) return "that do not count up from 1";
    begins_step.push_back(step > std::exchange(last, step));
  }
  return std::nullopt;
}

// Sets `pattern` to the items, sorted and distinct within each step and marked as in counting.h. A
// pattern with an item that is kNoCode becomes just that.
void mark_steps(Call& call, std::span<const Code> items, const bool* begins_step,
                Buffer<Code>& pattern) {
  if (std::ranges::count(items, kNoCode) > 0) return pattern.assign(1, kNoCode);
  pattern.clear();
  for (size_t next = 0; next < items.size();) {
    const size_t first = pattern.size();
    do {
      pattern.push_back(items[next++] | kJoins);
    } while (next < items.size() && !begins_step[next]);
    sort_any(call, std::span(pattern).subspan(first));
    pattern.resize(std::unique(&pattern[first], pattern.end()) - pattern.begin());
    pattern[first] &= ~kJoins;
  }
}

NumberColumn step_column(const TableExpr& patterns) {
  if (patterns.columns().size() != 2) throw patterns.wrong_column_count("(items[], steps[])");
  if (!patterns.columns()[0].type.element()) {
    throw patterns.wrong_column_type(0, "an array",
                                     "Select items and steps, as mine_sequences returns them.");
  }
  const ValueType& type = patterns.columns()[1].type;
  const std::optional<ValueType> element = type.element();
  const std::optional<NumberColumn> column = NumberColumn::of(type);
  if (element && element->is_integer() && column) return *column;
  throw patterns.wrong_column_type(1, "an array of integers", kStepsHint);
}

// The events of `without`, each with the number of the step that it may not follow.
struct ExcludedEvents {
  ExcludedEvents(Call& call, const Arguments& arguments, size_t steps) {
    const std::optional<Datum> datum = arguments.datum(kWithout);
    if (!datum) return;
    const ArrayView array(*datum);
    const char* hint =
        "Give an event or NULL for each gap between two steps, as in '{NULL,remove}' for three "
        "steps, or a row of events for each: '{{NULL,NULL},{remove,logout}}'.";
    if (array.dimensions() > 2) {
      throw invalid_argument(kWithout, "have one or two dimensions",
                             concat("of ", array.dimensions()), hint);
    }
    const size_t gaps = array.dimensions() > 0 ? array.extent(0) : 0;
    if (gaps != steps - 1) {
      throw invalid_argument(kWithout,
                             concat("have the length ", steps - 1, ", one less than steps"),
                             concat("of length ", gaps), hint);
    }
    size_t index = 0;
    array.for_each(kTextStorage, [&](Datum text, bool is_null) {
      call.check();
      const size_t gap = index++ / (array.size() / gaps);
      if (is_null) return;
      if (texts.size() == kMostEvents) {
        throw Error(ErrorCode::kLimitExceeded,
                    concat("without has more than the limit of ", kMostEvents, " events"),
                    "Give such events one name in table_expr, with CASE, and exclude that.");
      }
      texts.emplace_back(varlena_bytes(text));
      after.push_back(gap);
    });
  }

  Buffer<episodes::Exclusion> in(SqlCall& call, const LogInput& log) const {
    const Buffer<Code> events = find_named(call, Family::kEpisodes, log.events, texts, kWithout);
    Buffer<episodes::Exclusion> exclusions;
    for (size_t i = 0; i < events.size(); ++i) {
      if (events[i] != kNoCode) exclusions.push_back({after[i], events[i]});
    }
    sort_any(call, std::span(exclusions));
    return exclusions;
  }

  std::vector<std::string> texts;
  Buffer<uint32_t> after;
};

// Runs the job, and calls add(the sequence, the items reached, a function that gives the times of
// the steps) for each journey, in the order of the sequences.
template <class Add>
void add_journeys(SqlCall& call, const LogInput& log, const engine::FollowFunnel& job,
                  const Add& add) {
  const engine::FollowFunnel::Result found = call.compute(job);
  const size_t count = found.journeys.size();
  Buffer<Code> sequences(count);
  Buffer<size_t> first_times(count);
  for (size_t i = 0, total = 0; i < count; total += found.journeys[i++].reached) {
    call.check();
    sequences[i] = found.journeys[i].sequence;
    first_times[i] = total;
  }
  SequenceNames names(call, log, std::move(sequences));
  TextArray array;
  call.results().write_each(names.order(), count, [&](uint32_t index) {
    const uint32_t reached = found.journeys[index].reached;
    const auto times = [&] {
      array.begin();
      for (uint32_t i = 0; i < reached; ++i) {
        call.check();
        if (episodes::joins(job.request.pattern[i])) continue;
        array.add(log.scale.text_of(found.times[first_times[index] + i]));
      }
      return array.finish();
    };
    add([&] { return names.of_row(index); }, reached, times);
  });
}

RowEstimate row_for_each_sequence(const PlannedCall& call) { return call.sequences(kTableExpr); }

}  // namespace

const Declaration kMineSequences{"mine_sequences",
                                 {kTableExpr, kMinSupport, kMinCount, kMaxSpan, kMinGap, kMaxGap,
                                  kKind, kMinSize, kMaxSize, kTopK, kContaining, kParams},
                                 kSequenceColumns,
                                 top_k_rows};
PGP_FUNCTION(mine_sequences, kMineSequences) {
  const SequenceTable table(arguments);
  const CountingArguments counting = table.counting(arguments);
  const itemsets::Query query = itemset_query(arguments);
  if (query.kind != episodes::Kind::kAll && arguments.datum(kMaxGap)) {
    throw Error(ErrorCode::kInvalidArgument,
                concat("max_gap cannot be used with kind \"",
                       query.kind == episodes::Kind::kClosed ? "closed" : "maximal", "\""),
                "Limit the patterns with max_span instead, or use kind => 'all'.",
                "Under max_gap a part of a pattern may be rarer than the whole.");
  }
  const std::optional<NamedItems> containing = items_argument(call, kContaining, table.item());
  const LogInput log = table.load(call, counting);

  engine::MineSequences job{log.input.id, {}};
  episodes::SequenceRequest& request = job.request;
  request.limits = sequence_limits(counting, log);
  request.thresholds.min_count = query.thresholds.least_count(log.sequence_count);
  request.selection = query.selection;
  request.kind = query.kind;
  if (containing) request.containing = noticed_codes_of(call, log.events, *containing);
  add_patterns(call, log, log.events, call.compute(job));
}

const Declaration kCountSequences{"count_sequences",
                                  {kTableExpr, kPatternsExpr, kMaxSpan, kMinGap, kMaxGap, kParams},
                                  kSequenceColumns,
                                  [](const PlannedCall& call) { return call.rows(kPatternsExpr); }};
PGP_FUNCTION(count_sequences, kCountSequences) {
  const SequenceTable table(arguments);
  const CountingArguments counting = table.counting(arguments);
  const TableExpr patterns_expr(arguments, kPatternsExpr, RowOrder::kAsGiven);
  const NumberColumn steps = step_column(patterns_expr);
  const LogInput log = table.load(call, counting);
  Buffer<bool> begins_step;
  const GivenPatterns given = read_stepped_patterns(
      call, patterns_expr, log.events, [&](const ArrayView& items, Datum value, uint64_t row) {
        if (const auto fault = read_steps(call, steps, value, items.size(), begins_step)) {
          throw bad_rule(patterns_expr, row, "has steps " + *fault, kStepsHint);
        }
      });

  engine::CountEpisodes job{
      log.input.id, {sequence_limits(counting, log), episodes::Frequency::kSequences}, {}};
  PatternList results;
  Buffer<Code> items;
  Buffer<Code> pattern;
  const bool* begins = begins_step.data();
  for (size_t i = 0; i < given.size(); begins += given[i++].size()) {
    call.check();
    items.clear();
    for (const Code item : given[i]) items.push_back(given.in_table[item]);
    mark_steps(call, items, begins, pattern);
    job.episodes.add({pattern});
    mark_steps(call, given[i], begins, pattern);
    for (Code& code : pattern) code = episodes::listed_code(code, given.dictionary.size());
    results.add({pattern});
  }
  const Buffer<episodes::Tally> tallies = call.compute(job);
  for (size_t i = 0; i < given.size(); ++i) {
    call.check();
    // The log knows nothing of sequences without items, which have the empty pattern too.
    results.set_tally(i, given[i].empty() ? log.sequence_count : tallies[i].count, 0);
  }
  add_patterns(call, log, given.dictionary, results);
}

const Declaration kSequenceOccurrences{
    "sequence_occurrences",
    {kTableExpr, kPatternItems, kPatternSteps, kMaxSpan, kMinGap, kMaxGap, kParams},
    "sequence text, times text[]",
    row_for_each_sequence};
PGP_FUNCTION(sequence_occurrences, kSequenceOccurrences) {
  const SequenceTable table(arguments);
  const CountingArguments counting = table.counting(arguments);
  const std::vector<std::string> texts = events_argument(arguments, kPatternItems);
  const std::optional<Datum> steps = arguments.datum(kPatternSteps);
  if (!steps) throw Error(ErrorCode::kNullArgument, "steps must not be NULL", kStepsHint);
  const NumberColumn column = NumberColumn::of(ValueType::of(INT4ARRAYOID, InvalidOid)).value();
  Buffer<bool> begins_step;
  if (const auto fault = read_steps(call, column, *steps, texts.size(), begins_step)) {
    throw Error(ErrorCode::kInvalidArgument, "the pattern has steps " + *fault, kStepsHint);
  }
  const LogInput log = table.load(call, counting);

  engine::FollowFunnel job{log.input.id, {sequence_limits(counting, log)}};
  const Buffer<Code> items = find_named(call, Family::kItemsets, log.events, texts, kPatternItems);
  mark_steps(call, items, begins_step.data(), job.request.pattern);
  job.request.least_reached = job.request.pattern.size();
  add_journeys(call, log, job, [&](const auto& sequence, uint32_t /*reached*/, const auto& times) {
    call.results().add(sequence, times);
  });
}

const Declaration kFunnel{
    "funnel",
    {kTableExpr, kFunnelSteps, kMaxSpan, kMinGap, kMaxGap, kContiguous, kWithout, kParams},
    "sequence text, reached int, times text[]",
    row_for_each_sequence};
PGP_FUNCTION(funnel, kFunnel) {
  const LogArguments source(arguments);
  const std::vector<std::string> steps = events_argument(arguments, kFunnelSteps);
  const ExcludedEvents without(call, arguments, steps.size());
  const LogInput log = load_log(call, source);
  const engine::FollowFunnel job{
      log.input.id,
      {source.counting.in(log.scale).limits,
       find_named(call, Family::kEpisodes, log.events, steps, kFunnelSteps),
       without.in(call, log)}};
  add_journeys(call, log, job, [&](const auto& sequence, uint32_t reached, const auto& times) {
    call.results().add(sequence, Int32GetDatum(reached), times);
  });
}

}  // namespace pgp::pg
