// mine_episodes, mine_episode_rules, count_episodes and episode_occurrences.
#include <algorithm>
#include <numeric>

#include "core/episodes/episodes.h"
#include "core/sort.h"
#include "cpu/episodes/engine.h"
#include "cuda/episodes/engine.h"
#include "cuda/runtime.h"
#include "pg/episodes/counting_arguments.h"
#include "pg/episodes/log_input.h"
#include "pg/given_patterns.h"
#include "pg/mining_arguments.h"
#include "pg/settings.h"
#include "pg/texts.h"

namespace pgp::pg {
namespace {

using episodes::Engine;
using episodes::Row;

gpu::EpisodeKernel chosen_kernel() {
  switch (episode_kernel_setting()) {
    case EpisodeKernelSetting::kThread:
      return gpu::EpisodeKernel::kThread;
    case EpisodeKernelSetting::kThreadBuffered:
      return gpu::EpisodeKernel::kThreadBuffered;
    case EpisodeKernelSetting::kBlock:
      return gpu::EpisodeKernel::kBlock;
    case EpisodeKernelSetting::kBlockBuffered:
      return gpu::EpisodeKernel::kBlockBuffered;
    case EpisodeKernelSetting::kIndexed:
      return gpu::EpisodeKernel::kIndexed;
    default:
      return gpu::EpisodeKernel::kAuto;
  }
}

// Returns work(engines).
template <class Work>
auto on_engines(SqlCall& call, const Work& work) {
  return call.compute([&] {
    Engines<Engine>::Factory make_gpu;
    if constexpr (gpu::kBuilt) {
      make_gpu = [&] {
        return gpu::make_episode_engine(call, {chosen_kernel(), episode_block_size_setting()});
      };
    }
    Engines<Engine> engines(
        call, [&] { return cpu::make_episode_engine(call); }, make_gpu);
    return work(engines);
  });
}

// The arguments that all four functions have, checked but not yet read.
struct LogArguments {
  explicit LogArguments(const Arguments& arguments)
      : table(arguments, "table_expr"), columns(table), counting(arguments, columns.time) {}

  TableExpr table;
  LogColumns columns;
  CountingArguments counting;
};

std::optional<Code> event_argument(SqlCall& call, const LogInput& log, std::string_view name) {
  const std::optional<std::string> text = call.arguments().text(name);
  if (!text) return std::nullopt;
  return log.events.find(call, std::span(&*text, 1), name)[0];
}

episodes::MiningRequest mining_request(SqlCall& call, const LogInput& log,
                                       const LogArguments& arguments, const Thresholds& thresholds,
                                       const Selection& selection) {
  return {.counting = arguments.counting.in(log.scale),
          .thresholds = thresholds,
          .selection = selection,
          .repeats = call.arguments().boolean("repeats").value_or(true),
          .starts_with = event_argument(call, log, "starts_with"),
          .ends_with = event_argument(call, log, "ends_with")};
}

std::optional<Datum> support_of(uint64_t count, uint64_t population) {
  if (population == 0) return std::nullopt;
  return Float8GetDatum(static_cast<double>(count) / static_cast<double>(population));
}

void add_episode(SqlCall& call, Texts& texts, TextArray& array, const Pattern& episode,
                 uint64_t population) {
  call.results().add(array.of(texts, episode.codes), Int32GetDatum(episode.codes.size()),
                     Int64GetDatum(episode.count), support_of(episode.count, population),
                     Int64GetDatum(episode.sequences));
}

void check_episode_size(size_t size) {
  constexpr size_t kMostEvents = 1'000'000;
  if (size <= kMostEvents) return;
  throw Error(ErrorCode::kLimitExceeded,
              concat("an episode has ", size, " events, more than the limit of ", kMostEvents),
              "Give each episode as an array of its own.");
}

std::vector<std::string> episode_argument(const Arguments& arguments) {
  std::optional<std::vector<std::string>> episode = arguments.texts("episode");
  if (!episode) {
    throw Error(ErrorCode::kNullArgument, "episode must not be NULL",
                "List its events, as in '{A,B}'.");
  }
  if (episode->empty()) {
    throw invalid_argument("episode", "have an event", "empty", "List its events, as in '{A,B}'.");
  }
  check_episode_size(episode->size());
  return std::move(*episode);
}

// Replaces each sequence by its code in the returned dictionary, which has just these.
Dictionary name_sequences(Call& call, const SequenceKeys& keys, size_t count,
                          std::span<Code> sequences) {
  Buffer<Code> code_of(count, kNoCode);
  for (const Code sequence : sequences) code_of[sequence] = 0;
  Interner interner(call, keys.values.type());
  for (size_t i = 0; i < keys.values.size(); ++i) {
    call.check();
    Code& code = code_of[keys.sequence_of_value[i]];
    if (code != kNoCode) code = interner.add(keys.values[i]);
  }
  Buffer<Code> codes;
  Dictionary dictionary(call, interner, codes);
  recode(call, sequences, code_of);
  recode(call, sequences, codes);
  return dictionary;
}

// `rows` has `size` for each occurrence.
void add_occurrences(SqlCall& call, const LogInput& log, std::span<const Row> rows, size_t size) {
  const episodes::Timeline& timeline = log.timeline();
  Buffer<Row> order(rows.size() / size);
  Buffer<Code> sequences(order.size());
  call.parallel_ranges(order.size(), 1 << 16, [&](size_t begin, size_t end, unsigned) {
    std::iota(order.data() + begin, order.data() + end, begin);
    for (size_t i = begin; i < end; ++i) sequences[i] = timeline.sequence_of(rows[i * size]);
  });
  std::optional<Dictionary> names;
  std::optional<Texts> texts;
  if (log.sequences) {
    texts.emplace(
        names.emplace(name_sequences(call, *log.sequences, timeline.sequences(), sequences)));
    radix_sort(call, order, std::bit_width(names->size()), [&](Row i) { return sequences[i]; });
  }

  call.results().expect(order.size());
  TextArray array;
  const Scratch scratch;
  const InContext in_scratch(scratch);
  for (const Row index : order) {
    const std::span<const Row> own = rows.subspan(index * size, size);
    const auto [first, last] = std::ranges::minmax_element(own);
    Datum first_time = 0;
    Datum last_time = 0;
    array.begin();
    for (auto row = own.begin(); row != own.end(); ++row) {
      const std::string time = log.scale.text_of(timeline.times[*row]);
      array.add(time);
      if (row == first) first_time = text_datum(time);
      if (row == last) last_time = text_datum(time);
    }
    const auto sequence = texts ? std::optional(texts->datum(sequences[index])) : std::nullopt;
    call.results().add(sequence, first_time, last_time, array.finish());
    scratch.reset();
  }
}

}  // namespace

PGP_FUNCTION(mine_episodes) {
  const LogArguments arguments(call.arguments());
  const Thresholds thresholds = thresholds_argument(call.arguments());
  const Selection selection = selection_argument(call.arguments());
  const auto log = load_log(call, arguments.table, arguments.columns);
  const auto request = mining_request(call, *log, arguments, thresholds, selection);
  const PatternList found =
      on_engines(call, [&](auto& engines) { return episodes::mine(call, engines, *log, request); });

  Texts texts(log->events);
  TextArray array;
  call.results().expect(found.size());
  for (size_t i = 0; i < found.size(); ++i) {
    add_episode(call, texts, array, found[i], log->population(request.counting.frequency));
  }
}

PGP_FUNCTION(mine_episode_rules) {
  const LogArguments arguments(call.arguments());
  const Thresholds thresholds = thresholds_argument(call.arguments());
  const double min_confidence = min_confidence_argument(call.arguments());
  Selection selection;
  selection.max_size = rule_size_argument(call.arguments());
  const auto log = load_log(call, arguments.table, arguments.columns);
  const auto request = mining_request(call, *log, arguments, thresholds, selection);
  const episodes::Rules found = on_engines(call, [&](auto& engines) {
    return episodes::mine_rules(call, engines, *log, request, min_confidence);
  });

  Texts texts(log->events);
  TextArray array;
  call.results().expect(found.rules.size());
  for (const episodes::Rules::Rule& rule : found.rules) {
    const Pattern episode = found.episodes[rule.episode];
    call.results().add(array.of(texts, episode.codes.first(episode.codes.size() - 1)),
                       texts.datum(episode.codes.back()), Int64GetDatum(episode.count),
                       support_of(episode.count, log->population(request.counting.frequency)),
                       Float8GetDatum(rule.confidence));
  }
}

PGP_FUNCTION(count_episodes) {
  const LogArguments arguments(call.arguments());
  const TableExpr episodes_expr(call.arguments(), "episodes_expr");
  check_pattern_column(episodes_expr);
  const auto log = load_log(call, arguments.table, arguments.columns);
  const episodes::Counting counting = arguments.counting.in(log->scale);
  const GivenPatterns given = read_patterns(call, episodes_expr, log->events);
  PatternList in_log;
  Buffer<Code> events;
  for (size_t i = 0; i < given.size(); ++i) {
    call.check();
    check_episode_size(given[i].size());
    events.clear();
    for (const Code event : given[i]) events.push_back(given.in_table[event]);
    in_log.add({events});
  }
  const Buffer<episodes::Tally> tallies = on_engines(
      call, [&](auto& engines) { return episodes::count(call, engines, *log, counting, in_log); });

  Texts texts(given.dictionary);
  TextArray array;
  call.results().expect(given.size());
  for (size_t i = 0; i < given.size(); ++i) {
    events.clear();
    events.append(given[i]);
    if (!counting.ordered) parallel_sort(call, std::span(events));
    add_episode(call, texts, array, {events, tallies[i].count, tallies[i].sequences},
                log->population(counting.frequency));
  }
}

PGP_FUNCTION(episode_occurrences) {
  const LogArguments arguments(call.arguments());
  const std::vector<std::string> texts = episode_argument(call.arguments());
  const auto log = load_log(call, arguments.table, arguments.columns);
  const Buffer<Code> episode = log->events.find(call, texts, "episode");
  const Buffer<Row> rows = on_engines(call, [&](auto& engines) {
    return episodes::find_occurrences(call, engines, *log, arguments.counting.in(log->scale),
                                      episode);
  });
  add_occurrences(call, *log, rows, episode.size());
}

}  // namespace pgp::pg
