#include "fixture.h"

#include "core/base/text.h"
#include "cpu/families.h"
#include "cuda/runtime/runtime.h"

namespace pgp::episodes {
namespace {

Processors<Processor>::Factory gpu_factory(Call& call, const Device& device) {
  if (!device) return {};
  return [&call, tuning = *device] { return gpu::make_episode_processor(call, tuning); };
}

Mined mined_of(const Pattern& pattern, double confidence = 0) {
  return {
      {pattern.codes.begin(), pattern.codes.end()}, pattern.count, pattern.sequences, confidence};
}

}  // namespace

TestLog random_log(Dice& dice, size_t rows, size_t sequences, size_t types, double step) {
  TestLog log{{}, sequences, types};
  const auto times = static_cast<uint64_t>(step * static_cast<double>(rows) / sequences) + 1;
  const uint32_t tiebreaks = dice.one_in(3) ? 3 : 1;
  for (size_t i = 0; i < std::max(rows, sequences); ++i) {
    log.records.push_back({.time = int64_t{dice.below(times)} - 7,
                           .tiebreak = int64_t{dice.below(tiebreaks)} - 1,
                           .sequence = i < sequences ? static_cast<Code>(i) : dice.below(sequences),
                           .event = std::min(dice.below(types), dice.below(2 * types))});
  }
  return log;
}

TestLog letters(std::string_view word) {
  TestLog log{{}, word.empty() ? 0U : 1U, 26};
  for (Code event : episode_of(word)) {
    log.records.push_back({static_cast<int64_t>(log.records.size()), 0, 0, event});
  }
  return log;
}

Episode episode_of(std::string_view word) {
  Episode episode;
  for (char letter : word) episode.push_back(letter - 'A');
  return episode;
}

Counting random_counting(Dice& dice, uint32_t scale) {
  Counting counting;
  counting.ordered = !dice.one_in(4);
  counting.frequency = static_cast<Frequency>(dice.below(3));
  if (dice.one_in(2)) counting.limits.max_span = dice.below(2 * scale);
  if (!counting.ordered) {
    if (counting.frequency == Frequency::kMinimal) counting.frequency = Frequency::kNonOverlapped;
    return counting;
  }
  if (dice.one_in(3)) counting.limits.min_gap = dice.below(scale / 2 + 1);
  if (dice.one_in(2)) counting.limits.max_gap = counting.limits.min_gap + dice.below(scale);
  counting.limits.contiguous = dice.one_in(6);
  return counting;
}

std::vector<Episode> all_episodes(size_t types, size_t max_size) {
  std::vector<Episode> episodes{{}};
  for (size_t next = 0; episodes[next].size() < max_size; ++next) {
    for (Code event = 0; event < types; ++event) {
      episodes.push_back(episodes[next]);
      episodes.back().push_back(event);
    }
  }
  episodes.erase(episodes.begin());
  return episodes;
}

std::string describe(const Counting& counting) {
  const Limits& limits = counting.limits;
  return concat("frequency ", static_cast<int>(counting.frequency), ", span ",
                static_cast<int64_t>(limits.max_span), ", gaps ", limits.min_gap, " to ",
                static_cast<int64_t>(limits.max_gap), limits.contiguous ? ", contiguous" : "",
                counting.ordered ? "" : ", unordered");
}

Miner::Miner(const Device& device, const TestLog& log, const Settings& settings)
    : call_(device ? test::On::kGpu : test::On::kCpu, settings),
      log_(make_timeline(call_, Buffer<Record>(std::span(log.records)), log.sequences, log.types)),
      processors_(
          call_, [this] { return cpu::make_episode_processor(call_); },
          gpu_factory(call_, device)) {}

std::vector<Tally> Miner::count(const Counting& counting, const std::vector<Episode>& episodes) {
  PatternList list;
  for (const Episode& episode : episodes) list.add({episode});
  const Buffer<Tally> tallies = episodes::count(call_, processors_, log_, counting, list);
  return {tallies.begin(), tallies.end()};
}

std::vector<Row> Miner::occurrences(const Counting& counting, const Episode& episode) {
  const Buffer<Row> rows = find_occurrences(call_, processors_, log_, counting, episode);
  return {rows.begin(), rows.end()};
}

std::vector<Mined> Miner::mine(const MiningRequest& request) {
  const PatternList found = episodes::mine(call_, processors_, log_, request);
  std::vector<Mined> mined(found.size());
  for (size_t i = 0; i < found.size(); ++i) mined[i] = mined_of(found[i]);
  return mined;
}

std::vector<Mined> Miner::rules(const MiningRequest& request, double min_confidence) {
  const Rules found = mine_rules(call_, processors_, log_, request, min_confidence);
  std::vector<Mined> mined;
  for (const Rules::Rule& rule : found.rules) {
    mined.push_back(mined_of(found.episodes[rule.episode], rule.confidence));
  }
  return mined;
}

std::vector<Device> gpu_kernels() {
  std::vector<Device> devices;
  for (size_t kernel = 0; kernel < gpu::kEpisodeKernelNames.size(); ++kernel) {
    devices.emplace_back(gpu::EpisodeTuning{static_cast<gpu::EpisodeKernel>(kernel)});
  }
  return devices;
}

std::vector<Device> all_devices() {
  std::vector<Device> devices = gpu_kernels();
  devices.insert(devices.begin(), std::nullopt);
  return devices;
}

std::string device_name(const testing::TestParamInfo<Device>& info) {
  return info.param ? concat("gpu_", gpu::name_of(info.param->kernel)) : "cpu";
}

}  // namespace pgp::episodes
