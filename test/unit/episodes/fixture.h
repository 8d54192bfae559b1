// Random logs, and a miner on a chosen processor that answers in the oracle's terms.
#pragma once

#include <optional>
#include <random>
#include <string>
#include <string_view>

#include "cuda/families.h"
#include "oracle.h"
#include "support/test_call.h"

namespace pgp::episodes {

using oracle::Episode;
using oracle::Mined;

inline void PrintTo(const Tally& tally, std::ostream* out) {  // NOLINT: GoogleTest's name
  *out << tally.count << '/' << tally.sequences;
}

class Dice {
 public:
  explicit Dice(uint64_t seed) : generator_(seed) {}

  uint32_t below(uint64_t limit) { return generator_() % limit; }
  uint32_t between(uint32_t low, uint32_t high) { return low + below(high - low + 1); }
  bool one_in(uint32_t baselines) { return below(baselines) == 0; }

 private:
  std::mt19937_64 generator_;
};

struct TestLog {
  std::vector<Record> records;
  size_t sequences = 0;
  size_t types = 0;
};

// Shuffled rows, some of them equal. Small types are commoner. `step` is the mean time between
// rows.
TestLog random_log(Dice& dice, size_t rows, size_t sequences, size_t types, double step);
// One sequence, with a letter at each time.
TestLog letters(std::string_view word);
Episode episode_of(std::string_view word);
// Any mix of limits of up to about `scale`.
Counting random_counting(Dice& dice, uint32_t scale);
std::vector<Episode> all_episodes(size_t types, size_t max_size);
std::string describe(const Counting& counting);

// The CPU, or the GPU with this choice.
using Device = std::optional<gpu::EpisodeTuning>;

class Miner {
 public:
  Miner(const Device& device, const TestLog& log, const Settings& settings = test::kTestSettings);

  test::TestCall& call() { return call_; }
  const EventLog& log() const { return log_; }
  Processors<Processor>& processors() { return processors_; }

  std::vector<Tally> count(const Counting& counting, const std::vector<Episode>& episodes);
  std::vector<Row> occurrences(const Counting& counting, const Episode& episode);
  std::vector<Mined> mine(const MiningRequest& request);
  std::vector<Mined> rules(const MiningRequest& request, double min_confidence);

 private:
  test::TestCall call_;
  EventLog log_;
  Processors<Processor> processors_;
};

// Skips itself if its device is the GPU and there is none.
class OnDevice : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override {
    if (GetParam()) {
      SKIP_WITHOUT_GPU();
    }
  }
};

std::vector<Device> gpu_kernels();
std::vector<Device> all_devices();
std::string device_name(const testing::TestParamInfo<Device>& info);

}  // namespace pgp::episodes
