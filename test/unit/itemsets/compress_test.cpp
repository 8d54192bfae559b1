// Searching depth-first over bitmaps that a processor has compressed.
#include <algorithm>

#include "core/itemsets/itemsets.h"
#include "cpu/families.h"
#include "itemsets/fixtures.h"

namespace pgp::test {
namespace {

using itemsets::Batch;
using itemsets::Bitmaps;
using itemsets::Kind;
using itemsets::Word;
using Strategy = itemsets::Overrides::Strategy;

bool has_bit(const Word* row, size_t bit) { return (row[bit / 64] >> bit % 64 & 1) != 0; }

// Stands for a GPU. It reverses the baskets, and declines every third batch.
class PlainCompressor : public itemsets::Processor {
 public:
  PlainCompressor(Call& call, size_t& batches)
      : cpu_(cpu::make_itemset_processor(call)), batches_(batches) {}

  Location location() const override { return Location::kGpu; }
  Buffer<uint32_t> count_items(const itemsets::Baskets& baskets) override {
    return cpu_->count_items(baskets);
  }
  size_t batch_limit() const override { return 100; }
  void count(const Bitmaps& bitmaps, Batch& batch) override { cpu_->count(bitmaps, batch); }

  std::optional<Buffer<Word>> compress(const Bitmaps& bitmaps, const Batch& batch,
                                       std::span<const uint32_t> counts) override {
    if (++batches_ % 3 == 0) return std::nullopt;
    Buffer<Word> words;
    for (size_t prefix = 0; prefix < batch.prefixes(); ++prefix) {
      const size_t stride = Bitmaps::bytes_for(1, counts[prefix]) / sizeof(Word);
      for (size_t i = batch.candidate_starts[prefix]; i < batch.candidate_starts[prefix + 1]; ++i) {
        Word* row = words.extend(stride);
        std::fill_n(row, stride, 0);
        for (size_t basket = 0, position = counts[prefix]; basket < bitmaps.baskets(); ++basket) {
          const auto holds = [&](uint32_t own) { return has_bit(bitmaps.row(own), basket); };
          if (!std::ranges::all_of(batch.prefix(prefix), holds)) continue;
          --position;
          if (holds(batch.candidates[i].row)) row[position / 64] |= Word{1} << position % 64;
        }
      }
    }
    return words;
  }

 private:
  std::unique_ptr<itemsets::Processor> cpu_;
  size_t& batches_;
};

TEST(Compressing, LeavesTheAnswerAsItIs) {
  TestCall call;
  size_t batches = 0;
  Processors<itemsets::Processor> processors(
      call, [&] { return std::make_unique<PlainCompressor>(call, batches); }, nullptr);
  const itemsets::BitKernels kernels = cpu::bit_kernels();
  const itemsets::Context context{call, processors, kernels, {.strategy = Strategy::kDepthFirst}};
  const auto baskets = to_baskets(random_table(3, 9000, 30, 0.05));
  for (const Kind kind : {Kind::kAll, Kind::kClosed, Kind::kMaximal}) {
    const itemsets::Query query{.thresholds = {0.005, std::nullopt}, .kind = kind};
    EXPECT_TRUE(to_found(mine(context, *baskets, query)) == Miner().mine(*baskets, query));
  }
  EXPECT_GT(batches, 12U);
}

TEST(Compressing, OnTheGpuAgreesWithBruteForce) {
  SKIP_WITHOUT_GPU();
  expect_same_as_brute_force({.device = On::kGpu, .overrides = {.strategy = Strategy::kDepthFirst}},
                             20);
}

TEST(Compressing, OnTheGpuAgreesWithTheCpuOnManyBaskets) {
  SKIP_WITHOUT_GPU();
  const Table table = random_table(3, 100001, 40, 0.03);
  // The second limit takes several groups, and the third is too small for the bitmaps.
  for (const size_t bytes : {kGiB, 2 * kMiB, 256 * kKiB}) {
    const ScopedLimit limit(gpu_memory(), bytes);
    for (const Kind kind : {Kind::kAll, Kind::kClosed}) {
      const itemsets::Query query{.thresholds = {0.005, std::nullopt}, .kind = kind};
      Miner miner({.device = On::kGpu, .overrides = {.strategy = Strategy::kDepthFirst}});
      EXPECT_TRUE(miner.mine(*to_baskets(table), query) == Miner().mine(*to_baskets(table), query));
      EXPECT_EQ(std::ranges::count(miner.call().kernels(), "compress"), bytes > kMiB ? 1 : 0);
    }
  }
}

}  // namespace
}  // namespace pgp::test
