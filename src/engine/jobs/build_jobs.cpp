#include "engine/jobs/build_jobs.h"

#include "core/episodes/event_log.h"
#include "core/exec/fresh_memory.h"
#include "core/series/scale.h"

namespace pgp::engine {
namespace {

constexpr size_t kBuildGrain = 1 << 17;

// Replaces every `stride`-th number, from `first` on, by its code.
template <class T>
void recode(Call& call, Buffer<T>& numbers, std::span<const Code> codes, size_t first = 0,
            size_t stride = 1) {
  call.parallel_ranges(numbers.size() / stride, kBuildGrain,
                       [&](size_t begin, size_t end, unsigned) {
                         for (size_t row = begin; row < end; ++row) {
                           T& number = numbers[row * stride + first];
                           if (number == kNoCode) continue;
                           require(number >= 0 && number < static_cast<T>(codes.size()));
                           number = codes[static_cast<size_t>(number)];
                         }
                       });
}

// Replaces each key by its group, if there are any, and requires that all are below `count`.
// Returns how many entries the runs hold.
size_t group_keys(Call& call, std::span<Run> runs, std::span<const Code> groups, size_t count) {
  std::atomic<size_t> total = 0;
  call.parallel_ranges(runs.size(), kBuildGrain, [&](size_t begin, size_t end, unsigned) {
    size_t entries = 0;
    for (Run& run : runs.subspan(begin, end - begin)) {
      if (!groups.empty()) run.basket = code_of(groups, run.basket);
      require(run.basket < count);
      entries += run.items;
    }
    total += entries;
  });
  return total;
}

// For runs that are whole sequences. Numbers those that have events, and sets `sequences` to how
// many they are. Returns the first key whose sequence has had a run before, if any.
std::optional<Code> number_rows(Call& call, std::span<Run> runs, std::span<const Code> groups,
                                size_t& sequences, Buffer<Code>& sequence_of_key) {
  sequence_of_key = filled_buffer(call, groups.empty() ? sequences : groups.size(), kNoCode);
  Buffer<bool> is_seen = filled_buffer(call, std::exchange(sequences, 0), false);
  for (Run& run : runs) {
    call.check();
    const Code group = groups.empty() ? run.basket : code_of(groups, run.basket);
    require(group < is_seen.size());
    if (std::exchange(is_seen[group], true)) return run.basket;
    if (run.items > 0) sequence_of_key[run.basket] = sequences;
    run.basket = run.items > 0 ? sequences++ : 0;
  }
  return std::nullopt;
}

}  // namespace

Built BuildBaskets::run(Task& task) {
  Call& call = task.call();
  Columns columns = InputBuilder::take(task, last);
  require(item_count <= item_codes.size() && are_below(item_codes, item_count) &&
          baskets <= columns.runs.size() &&
          group_keys(call, columns.runs, basket_groups, baskets) == columns.items.size());
  call.parallel_ranges(columns.items.size(), kBuildGrain, [&](size_t begin, size_t end, unsigned) {
    Code largest = 0;
    for (size_t i = begin; i < end; ++i) largest = std::max(largest, columns.items[i]);
    require(largest < item_codes.size());
  });
  itemsets::Lists lists = basket_groups.empty() && columns.runs.size() == baskets
                              ? list_runs(call, columns.runs, std::move(columns.items))
                              : group_runs(call, columns.runs, std::move(columns.items), baskets);
  columns = {};
  const auto built =
      std::make_shared<itemsets::Baskets>(call, std::move(lists), item_count, item_codes);
  return {task.pin(built), built->bytes(), built->size()};
}

BuildLog::Result BuildLog::run(Task& task) {
  Call& call = task.call();
  Columns columns = InputBuilder::take(task, last, times);
  const size_t count = columns.items.size();
  require(sequences <= columns.runs.size() && types <= event_codes.size() &&
          are_below(event_codes, types) && columns.times.size() == count &&
          (columns.tiebreaks.empty() || columns.tiebreaks.size() == count));
  Buffer<Code> sequence_of_key;
  if (rows_are_sequences) {
    const std::optional<Code> key =
        number_rows(call, columns.runs, sequence_groups, sequences, sequence_of_key);
    if (key) return {{}, 0, false, key};
  } else {
    group_keys(call, columns.runs, sequence_groups, sequences);
  }
  Buffer<episodes::Record> records(count);
  touch_on_threads(call, std::span(records));
  Buffer<uint8_t> has_record = filled_buffer<uint8_t>(call, sequences, 0);
  for_each_entry(call, columns.runs, count, [&](size_t i, Code sequence, size_t /*in_run*/) {
    records[i] = {columns.times[i], columns.tiebreaks.empty() ? 0 : columns.tiebreaks[i], sequence,
                  code_of(event_codes, columns.items[i])};
    const std::atomic_ref mark(has_record[sequence]);
    if (mark.load(std::memory_order_relaxed) == 0) mark.store(1, std::memory_order_relaxed);
  });
  require(std::ranges::count(has_record, 0) == 0);
  columns = {.rests = std::move(columns.rests)};
  episodes::Rests rests = rests_of(call, records, columns.rests, sequences);
  columns = {};
  const auto log = std::make_shared<episodes::EventLog>(
      make_timeline(call, std::move(records), sequences, types), std::move(rests.by_row));
  return {{task.pin(log), log->bytes(), log->timeline().rows()},
          log->timeline().sequences(),
          rests.merge_times,
          std::nullopt,
          std::move(sequence_of_key)};
}

BuildSeries::Result BuildSeries::run(Task& task) {
  Call& call = task.call();
  Columns columns = InputBuilder::take(task, last, times);
  require(channels > 0 && channels <= series::kMostChannels);
  const size_t count = columns.numbers.size() / channels;
  require(series <= series_codes.size() && are_below(series_codes, series) &&
          (columns.times.empty() || columns.times.size() == count));
  Buffer<series::Point> points(count);
  touch_on_threads(call, std::span(points));
  for_each_entry(call, columns.runs, count, [&](size_t i, Code key, size_t in_run) {
    points[i] = {columns.times.empty() ? static_cast<int64_t>(in_run) + 1 : columns.times[i],
                 channels == 1 ? columns.numbers[i] : static_cast<double>(i),
                 code_of(series_codes, key)};
  });
  Buffer<uint64_t> rests(columns.rests.size());
  for (size_t i = 0; i < rests.size(); ++i) {
    if (i % kBuildGrain == 0) call.check();
    rests[i] = columns.rests[i].rest;
    points[columns.rests[i].record].rest = i + 1;
  }
  columns = {.numbers = channels > 1 ? std::move(columns.numbers) : Buffer<double>()};
  if (const auto repeated = sort_points(call, points, series)) return {repeated, !rests.empty()};
  const auto set =
      std::make_shared<series::SeriesSet>(call, points, series, rests, channels, columns.numbers);
  points = {};
  columns = {};
  return {.repeated = std::nullopt,
          .set = {task.pin(set), set->bytes(), count},
          .longest = set->longest(),
          .largest_magnitude = set->largest_magnitude(),
          .lengths = tally_lengths(call, *set)};
}

Built BuildFeatures::run(Task& task) {
  Call& call = task.call();
  const TablePointer shape = last.features;
  require(shape != nullptr);
  TablePointer table = InputBuilder::take(task, last).features;
  if (!table || table->count() == 0) table = shape;
  table->number_types = shape->number_types;
  table->cardinalities = shape->cardinalities;
  require(table->is_consistent() && nominal_codes.size() == table->cardinalities.size());
  require(id_codes.empty() || table->id_images.empty());
  if (!id_codes.empty()) recode(call, table->ids, id_codes);
  if (!label_codes.empty()) recode(call, table->outcomes, label_codes);
  for (size_t i = 0; i < nominal_codes.size(); ++i) {
    require(are_below(nominal_codes[i], table->cardinalities[i]));
    recode(call, table->codes, nominal_codes[i], i, nominal_codes.size());
  }
  table->shrink_to_fit();
  return {task.pin(table), table->bytes(), table->count()};
}

StreamedMatches TakeMatches::run(Task& task) const {
  const auto builder = task.builder<InputBuilder>();
  require(builder->features.stream.has_value());
  return builder->features.stream->take(task);
}

}  // namespace pgp::engine
