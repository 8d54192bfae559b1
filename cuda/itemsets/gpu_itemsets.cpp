#include <algorithm>

#include "core/itemsets/costs.h"
#include "cuda/itemsets/kernels.h"

namespace pgp::gpu::itemsets {
namespace {

constexpr size_t kBlockBytes = kBlockWords * sizeof(Word);

struct ResidentBitmaps : GpuCopy {
  ResidentBitmaps(Call& call, const Bitmaps& bitmaps)
      : GpuCopy(call), words(call, {bitmaps.row(0), bitmaps.rows() * bitmaps.stride()}) {}
  size_t gpu_bytes() const override { return words.bytes(); }

  DeviceBuffer<Word> words;
};

// The bitmaps on the GPU, or null if they do not fit. A copy with more rows serves as well; see
// Bitmaps::shared.
std::shared_ptr<ResidentBitmaps> make_resident(Call& call, const Bitmaps& bitmaps) {
  const size_t bytes = Bitmaps::bytes_for(bitmaps.rows(), bitmaps.baskets());
  const auto make = [&] {
    const bool fits = bytes <= call.available_for(workspace::kResidentCopy);
    return fits ? std::make_shared<ResidentBitmaps>(call, bitmaps) : nullptr;
  };
  return find_or_upload<ResidentBitmaps>(
      call, bitmaps.derived(), {}, make,
      [&](const ResidentBitmaps& kept) { return kept.words.bytes() >= bytes; });
}

class DeviceBatch {
 public:
  DeviceBatch(Call& call, const Batch& batch)
      : prefix_starts_(call, batch.prefix_starts),
        prefix_rows_(call, batch.prefix_rows),
        candidate_starts_(call, batch.candidate_starts),
        candidates_(call, batch.candidates) {}

  BatchView view() const {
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
  DeviceBuffer<Extension> candidates_;
};

Slice slice_of(const Word* words, size_t stride, size_t blocks) {
  return {reinterpret_cast<const uint4*>(words), stride * sizeof(Word) / sizeof(uint4),
          static_cast<uint32_t>(blocks * kBlockVectors)};
}

class ItemsetProcessor : public Processor {
 public:
  ItemsetProcessor(Call& call, ItemsetKernel kernel)
      : call_(call),
        times_(call.gpu_profile()),
        kernel_(kernel == ItemsetKernel::kTensor && device_of(call).capability() < 80
                    ? ItemsetKernel::kAuto
                    : kernel) {}

  Location location() const override { return Location::kGpu; }

  Buffer<uint32_t> count_items(const Baskets& baskets) override {
    call_.note_kernel("direct_items");
    return count_items_directly(call_, baskets);
  }

  std::optional<Buffer<Pair>> count_pairs(const Baskets& baskets, const PairQuery& query) override {
    if (baskets.longest() > kLongestBasket || !direct_counting_pays(baskets, query)) {
      return std::nullopt;
    }
    call_.note_kernel("direct_pairs");
    return count_pairs_directly(call_, baskets, query);
  }

  size_t batch_limit() const override {
    constexpr size_t kBytesPerWeight = 32;
    return std::max<size_t>(call_.available_for(workspace::kGpuCandidateBatch) / kBytesPerWeight,
                            256);
  }

  void count(const Bitmaps& bitmaps, Batch& batch) override {
    const std::shared_ptr<ResidentBitmaps> resident = make_resident(call_, bitmaps);
    const DeviceBatch resident_batch(call_, batch);
    const auto counter = make_counter(bitmaps, batch, resident_batch.view());
    const size_t slice_blocks = call_.slice_bytes(SIZE_MAX) / (bitmaps.rows() * kBlockBytes);
    const size_t blocks =
        std::max<size_t>(std::min(launch_blocks(call_, counter->rows_read()), slice_blocks), 1);
    if (resident) {
      count_resident(bitmaps, resident->words.data(), *counter, blocks);
    } else {
      count_streamed(bitmaps, *counter, blocks);
    }
    resident_batch.download_counts(call_, batch);
  }

  std::optional<Buffer<Word>> compress(const Bitmaps& bitmaps, const Batch& batch,
                                       std::span<const uint32_t> counts) override {
    const std::shared_ptr<ResidentBitmaps> resident = make_resident(call_, bitmaps);
    if (!resident) return std::nullopt;
    const DeviceBatch resident_batch(call_, batch);
    const Slice all = slice_of(resident->words.data(), bitmaps.stride(), bitmaps.blocks());
    auto words = compress_rows(call_, all, batch, resident_batch.view(), counts);
    if (words) call_.note_kernel("compress");
    return words;
  }

 private:
  bool may_use_tensor() const {
    return kernel_ == ItemsetKernel::kTensor ||
           (kernel_ == ItemsetKernel::kAuto && call_.gpu_profile().has_bit_tensors);
  }

  bool direct_counting_pays(const Baskets& baskets, const PairQuery& query) const {
    // The frequent pairs become one batch.
    const double pairs = 0.5 * query.items.size() * query.items.size();
    const double most_frequent = 0.5 * baskets.lists().values.size() * baskets.longest();
    if (std::min(pairs, most_frequent / query.least_count) > 1e9) return false;
    const GpuProfile& gpu = call_.gpu_profile();
    const double bit = may_use_tensor() ? times_.tensor_bit : times_.popcount_bit;
    const double over_bitmaps = pairs * (baskets.size() * bit + gpu.upload_seconds(16) +
                                         costs::kCandidate / call_.threads());
    return times_.round_trip + gpu.upload_seconds(baskets.bytes()) +
               query.occurrences * times_.direct_pair <
           over_bitmaps;
  }

  ItemsetKernel choose_kernel(const Bitmaps& bitmaps, const Batch& batch) const {
    if (kernel_ != ItemsetKernel::kAuto) return kernel_;
    const double baskets = bitmaps.baskets();
    const double candidates = batch.candidates.size();
    const double by_popcount =
        baskets * (candidates * times_.popcount_bit + 2 * batch.prefixes() * times_.load_bit);
    const double by_tensor =
        baskets * (candidates * times_.tensor_bit +
                   (batch.prefix_rows.size() + batch.prefixes()) * times_.load_bit) +
        candidates * 2 * costs::kCandidate / call_.threads() + times_.round_trip / 2;
    if (may_use_tensor() && by_tensor < by_popcount) return ItemsetKernel::kTensor;
    // With no more baskets, one block's warps cover all the baskets.
    constexpr size_t kBasketsOfBlock = 65536;
    return bitmaps.baskets() > kBasketsOfBlock ? ItemsetKernel::kTransactionWise
                                               : ItemsetKernel::kCandidateWise;
  }

  std::unique_ptr<BatchCounter> make_counter(const Bitmaps& bitmaps, const Batch& batch,
                                             const BatchView& view) {
    switch (choose_kernel(bitmaps, batch)) {
      case ItemsetKernel::kTensor:
        call_.note_kernel("tensor");
        return tensor(call_, batch, bitmaps.rows(), view);
      case ItemsetKernel::kTransactionWise:
        call_.note_kernel("transaction_wise");
        return transaction_wise(call_, view);
      default:
        call_.note_kernel("candidate_wise");
        return candidate_wise(call_, view);
    }
  }

  void count_resident(const Bitmaps& bitmaps, const Word* words, const BatchCounter& counter,
                      size_t blocks) {
    for (size_t first = 0; first < bitmaps.blocks(); first += blocks) {
      if (first > 0) lease_of(call_).compute().wait(call_);
      counter.count(slice_of(words + first * kBlockWords, bitmaps.stride(),
                             std::min(blocks, bitmaps.blocks() - first)));
      call_.add_slices(1);
    }
  }

  void count_streamed(const Bitmaps& bitmaps, const BatchCounter& counter, size_t blocks) {
    const size_t rows = bitmaps.rows();
    const size_t available = std::min(call_.available_for(workspace::kGpuBitmapSlice),
                                      call_.available_for(workspace::kGatheredBitmaps));
    blocks = std::clamp<size_t>(available / (rows * kBlockBytes), 1, blocks);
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
  costs::GpuTimes times_;
  ItemsetKernel kernel_;
};

}  // namespace

}  // namespace pgp::gpu::itemsets

std::unique_ptr<pgp::itemsets::Processor> pgp::gpu::make_itemset_processor(Call& call,
                                                                           ItemsetKernel kernel) {
  return std::make_unique<itemsets::ItemsetProcessor>(call, kernel);
}
