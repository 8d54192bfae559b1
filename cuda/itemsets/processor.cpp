#include "cuda/itemsets/processor.h"

#include <algorithm>

#include "core/itemsets/costs.h"
#include "cuda/itemsets/direct.h"
#include "cuda/itemsets/kernels.h"
#include "cuda/runtime/slice_ring.h"

namespace pgp::gpu {
namespace {

namespace costs = itemsets::costs;
using itemsets::Baskets;
using itemsets::Batch;
using itemsets::Bitmaps;
using itemsets::kBlockWords;
using itemsets::Word;

constexpr size_t kBlockBytes = kBlockWords * sizeof(Word);

struct ResidentBitmaps : Derived {
  ResidentBitmaps(Call& call, const Bitmaps& bitmaps)
      : words(call, {bitmaps.row(0), bitmaps.rows() * bitmaps.stride()}) {}
  size_t bytes(Place place) const override { return place == Place::kGpu ? words.bytes() : 0; }

  DeviceBuffer<Word> words;
};

class DeviceBatch {
 public:
  DeviceBatch(Call& call, const Batch& batch)
      : prefix_starts_(call, batch.prefix_starts),
        prefix_rows_(call, batch.prefix_rows),
        candidate_starts_(call, batch.candidate_starts),
        candidates_(call, batch.candidates) {}

  bits::BatchView view() const {
    return {prefix_starts_.data(),
            prefix_rows_.data(),
            candidate_starts_.data(),
            candidates_.data(),
            static_cast<uint32_t>(prefix_starts_.size() - 1),
            static_cast<uint32_t>(candidates_.size()),
            prefix_rows_.size() + candidates_.size()};
  }
  void download_counts(Call& call, Batch& batch) const {
    candidates_.download(call, batch.candidates);
  }

 private:
  DeviceBuffer<uint32_t> prefix_starts_;
  DeviceBuffer<uint32_t> prefix_rows_;
  DeviceBuffer<uint32_t> candidate_starts_;
  DeviceBuffer<itemsets::Extension> candidates_;
};

bits::Slice slice_of(const Word* words, size_t stride, size_t blocks) {
  return {reinterpret_cast<const uint4*>(words), stride * sizeof(Word) / sizeof(uint4),
          static_cast<uint32_t>(blocks * bits::kBlockVectors)};
}

class ItemsetProcessor : public itemsets::Processor {
 public:
  ItemsetProcessor(Call& call, ItemsetKernel kernel)
      : call_(call),
        kernel_(kernel == ItemsetKernel::kTensor && device().capability() < 80
                    ? ItemsetKernel::kAuto
                    : kernel) {}

  Buffer<uint32_t> count_items(const Baskets& baskets) override {
    call_.note_kernel("direct_items");
    return direct::count_items(call_, baskets);
  }

  std::optional<Buffer<itemsets::Pair>> count_pairs(const Baskets& baskets,
                                                    const itemsets::PairSearch& search) override {
    if (baskets.longest() > direct::kLongestBasket || !direct_counting_pays(baskets, search)) {
      return std::nullopt;
    }
    call_.note_kernel("direct_pairs");
    return direct::count_pairs(call_, baskets, search);
  }

  size_t batch_limit() const override {
    return std::clamp<size_t>(gpu_memory().available() / 128, 256, size_t{1} << 21);
  }

  void count(const Bitmaps& bitmaps, Batch& batch) override {
    const DeviceBatch resident_batch(call_, batch);
    const auto counter = make_counter(bitmaps, batch, resident_batch.view());
    if (!bitmaps.gpu_copy() && bitmaps.bytes(Place::kHost) <= gpu_memory().available() / 2) {
      bitmaps.keep_gpu_copy(std::make_shared<ResidentBitmaps>(call_, bitmaps));
    }
    // About 20 ms of the slowest kernel.
    const size_t launch_blocks =
        (size_t{1} << 24) * device().multiprocessors() / counter->rows_read();
    const size_t slice_blocks = call_.slice_bytes(SIZE_MAX) / (bitmaps.rows() * kBlockBytes);
    const size_t blocks = std::max<size_t>(std::min(launch_blocks, slice_blocks), 1);
    if (bitmaps.gpu_copy()) {
      count_resident(bitmaps, *counter, blocks);
    } else {
      count_streamed(bitmaps, *counter, blocks);
    }
    resident_batch.download_counts(call_, batch);
  }

 private:
  // Later GPUs emulate the 1-bit instruction.
  bool may_use_tensor() const {
    const int capability = device().capability();
    return kernel_ == ItemsetKernel::kTensor ||
           (kernel_ == ItemsetKernel::kAuto && capability >= 80 && capability <= 90);
  }

  bool direct_counting_pays(const Baskets& baskets, const itemsets::PairSearch& search) const {
    // The frequent pairs become one batch.
    const double pairs = 0.5 * search.items.size() * search.items.size();
    const double most_frequent = 0.5 * baskets.lists().values.size() * baskets.longest();
    if (std::min(pairs, most_frequent / search.least_count) > 1e9) return false;
    const double bit = may_use_tensor() ? costs::kTensorBit : costs::kPopcountBit;
    const double over_bitmaps =
        pairs * (baskets.size() * bit + upload_seconds(16) + costs::kCandidate / call_.threads());
    return costs::kRoundTrip + upload_seconds(baskets.bytes()) +
               search.occurrences * costs::kDirectPair <
           over_bitmaps;
  }

  ItemsetKernel choose_kernel(const Bitmaps& bitmaps, const Batch& batch) const {
    if (kernel_ != ItemsetKernel::kAuto) return kernel_;
    const double baskets = bitmaps.baskets();
    const double candidates = batch.candidates.size();
    const double by_popcount =
        baskets * (candidates * costs::kPopcountBit + 2 * batch.prefixes() * costs::kLoadBit);
    const double by_tensor =
        baskets * (candidates * costs::kTensorBit +
                   (batch.prefix_rows.size() + batch.prefixes()) * costs::kLoadBit) +
        candidates * 2 * costs::kCandidate / call_.threads() + costs::kRoundTrip / 2;
    if (may_use_tensor() && by_tensor < by_popcount) return ItemsetKernel::kTensor;
    // Below this, one block's warps cover all the baskets.
    constexpr size_t kBasketsOfBlock = 65536;
    return bitmaps.baskets() > kBasketsOfBlock ? ItemsetKernel::kTransactionWise
                                               : ItemsetKernel::kCandidateWise;
  }

  std::unique_ptr<bits::BatchCounter> make_counter(const Bitmaps& bitmaps, const Batch& batch,
                                                   const bits::BatchView& view) {
    switch (choose_kernel(bitmaps, batch)) {
      case ItemsetKernel::kTensor:
        call_.note_kernel("tensor");
        return bits::tensor(call_, batch, bitmaps.rows(), view);
      case ItemsetKernel::kTransactionWise:
        call_.note_kernel("transaction_wise");
        return bits::transaction_wise(view);
      default:
        call_.note_kernel("candidate_wise");
        return bits::candidate_wise(view);
    }
  }

  void count_resident(const Bitmaps& bitmaps, const bits::BatchCounter& counter, size_t blocks) {
    const Word* words = static_cast<const ResidentBitmaps&>(*bitmaps.gpu_copy()).words.data();
    for (size_t first = 0; first < bitmaps.blocks(); first += blocks) {
      if (first > 0) device().compute().wait(call_);
      counter.count(slice_of(words + first * kBlockWords, bitmaps.stride(),
                             std::min(blocks, bitmaps.blocks() - first)));
      call_.add_slices(1);
    }
  }

  void count_streamed(const Bitmaps& bitmaps, const bits::BatchCounter& counter, size_t blocks) {
    const size_t rows = bitmaps.rows();
    const size_t room =
        std::min({gpu_memory().available() / 3, host_memory().available() / 4, 64 * kMiB});
    blocks = std::clamp<size_t>(room / (rows * kBlockBytes), 1, blocks);
    SliceRing ring(call_, rows * blocks * kBlockBytes);
    Buffer<Word> gathered;
    for (size_t first = 0; first < bitmaps.blocks(); first += blocks) {
      const size_t words = std::min(blocks, bitmaps.blocks() - first) * kBlockWords;
      gathered.resize(rows * words);
      call_.parallel_ranges(rows, ceil_div(32768, words), [&](size_t begin, size_t end, unsigned) {
        for (size_t row = begin; row < end; ++row) {
          std::copy_n(bitmaps.row(row) + first * kBlockWords, words, &gathered[row * words]);
        }
      });
      ring.next();
      counter.count(slice_of(ring.add<Word>(gathered), words, words / kBlockWords));
      call_.add_slices(1);
    }
  }

  Call& call_;
  ItemsetKernel kernel_;
};

}  // namespace

std::unique_ptr<itemsets::Processor> make_itemset_processor(Call& call, ItemsetKernel kernel) {
  return std::make_unique<ItemsetProcessor>(call, kernel);
}

}  // namespace pgp::gpu
