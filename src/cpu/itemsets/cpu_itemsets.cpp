#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <vector>

#include "core/itemsets/itemset_processor.h"
#include "cpu/families.h"

namespace pgp::cpu::itemsets {
namespace {

// Counts a run of prefixes over one slab of the bitmaps after another. The slab stays in the cache,
// and so do the intersections that neighbouring prefixes share.
class RunCounter {
 public:
  RunCounter(Call& call, const BitKernels& kernels, const Bitmaps& bitmaps, const Batch& batch,
             size_t first, size_t end, size_t slab_words)
      : call_(call),
        kernels_(kernels),
        bitmaps_(bitmaps),
        batch_(batch),
        first_(first),
        slab_words_(slab_words),
        counted_(batch.candidate_starts[end] - batch.candidate_starts[first]),
        intersections_((kCachedRows + 1) * slab_words) {
    const Extension* candidate = &batch.candidates[batch.candidate_starts[first]];
    for (Extension& own : counted_) own = {(candidate++)->row, 0};
    for (size_t prefix = first; prefix < end; ++prefix) {
      shared_.push_back(prefix == first ? 0 : std::min(batch.shared_rows(prefix), kCachedRows));
    }
  }

  void count_slab(size_t begin, size_t words) {
    const Word* rows = bitmaps_.row(0) + begin;
    const size_t stride = bitmaps_.stride();
    Extension* candidates = counted_.data();
    for (size_t i = 0; i < shared_.size(); ++i) {
      if (i % 16 == 0) call_.check();
      const std::span<const uint32_t> prefix = batch_.prefix(first_ + i);
      size_t done = std::max<size_t>(shared_[i], 1);
      const Word* common = done == 1 ? rows + prefix[0] * stride : intersection_of(done);
      for (; done < prefix.size(); ++done) {
        kernels_.intersect(intersection_of(done + 1), common, rows + prefix[done] * stride, words);
        common = intersection_of(done + 1);
      }
      const size_t count =
          batch_.candidate_starts[first_ + i + 1] - batch_.candidate_starts[first_ + i];
      kernels_.count(common, rows, stride, words, {candidates, count});
      candidates += count;
    }
  }

  std::span<const Extension> counted() const { return counted_; }

 private:
  static constexpr size_t kCachedRows = 24;

  // Where the intersection of a prefix's first `rows` rows lies. All longer intersections share one
  // buffer.
  Word* intersection_of(size_t rows) {
    return &intersections_[(std::min(rows, kCachedRows + 1) - 1) * slab_words_];
  }

  Call& call_;
  const BitKernels& kernels_;
  const Bitmaps& bitmaps_;
  const Batch& batch_;
  size_t first_;
  size_t slab_words_;
  Buffer<Extension> counted_;
  Buffer<Word> intersections_;
  Buffer<uint8_t> shared_;
};

class ItemsetProcessor : public Processor {
 public:
  explicit ItemsetProcessor(Call& call) : call_(call), kernels_(bit_kernels()) {}

  Location location() const override { return Location::kHost; }

  Buffer<uint32_t> count_items(const Baskets& baskets) override {
    constexpr size_t kGrain = size_t{1} << 18;
    const std::span<const Code> items = baskets.lists().values;
    // Each part has tallies of its own, which many distinct items would make costly.
    const size_t worthwhile = items.size() / (8 * baskets.item_count() + kGrain / 4);
    const size_t parts = std::clamp<size_t>(worthwhile, 1, call_.threads());
    std::vector<Buffer<uint32_t>> tallies(parts);
    std::atomic<size_t> next = 0;
    call_.parallel_for(parts, [&](size_t part, unsigned) {
      tallies[part].assign(baskets.item_count(), 0);
      uint32_t* own = tallies[part].data();
      for (size_t begin = 0; (begin = next.fetch_add(kGrain)) < items.size();) {
        call_.check();
        for (const Code item : items.subspan(begin, std::min(kGrain, items.size() - begin))) {
          ++own[item];
        }
      }
    });
    for (size_t part = 1; part < parts; ++part) {
      call_.check();
      std::ranges::transform(tallies[0], tallies[part], tallies[0].begin(), std::plus<>());
    }
    call_.add_slices(1);
    return std::move(tallies[0]);
  }

  size_t batch_limit() const override { return size_t{1} << 21; }

  void count(const Bitmaps& bitmaps, Batch& batch) override {
    const size_t slab_blocks =
        call_.slice_bytes(768 * kKiB) / Bitmaps::bytes_for(bitmaps.rows(), 1);
    const size_t slab_words = std::clamp<size_t>(slab_blocks, 16, 64) * kBlockWords;
    const size_t slabs = ceil_div(bitmaps.words(), slab_words);
    // Long runs make the most of a slab, so the threads divide the slabs before the prefixes.
    const size_t wanted_tasks = 4 * size_t{call_.threads()};
    const size_t bands = std::min(slabs, wanted_tasks);
    const Buffer<size_t> runs = cut_into_runs(batch, ceil_div(wanted_tasks, bands));
    call_.parallel_for((runs.size() - 1) * bands, [&](size_t task, unsigned) {
      const size_t run = task / bands;
      const size_t band = task % bands;
      RunCounter counter(call_, kernels_, bitmaps, batch, runs[run], runs[run + 1], slab_words);
      for (size_t slab = slabs * band / bands; slab < slabs * (band + 1) / bands; ++slab) {
        const size_t begin = slab * slab_words;
        counter.count_slab(begin, std::min(slab_words, bitmaps.words() - begin));
      }
      Extension* candidate = batch.candidates_of(runs[run]).data();
      const std::lock_guard lock(mutexes_[run % mutexes_.size()]);
      for (const Extension counted : counter.counted()) (candidate++)->count += counted.count;
    });
    call_.add_slices(slabs);
  }

 private:
  // The bounds of at least about `least` runs of prefixes.
  static Buffer<size_t> cut_into_runs(const Batch& batch, size_t least) {
    const size_t grain = std::clamp<size_t>(batch.candidates.size() / least, 64, 32768);
    const Buffer<uint32_t>& starts = batch.candidate_starts;
    Buffer<size_t> bounds(1, 0);
    while (bounds.back() < batch.prefixes()) {
      const uint32_t* first = &starts[bounds.back()];
      bounds.push_back(std::lower_bound(first, &starts.back(), *first + grain) - starts.data());
    }
    return bounds;
  }

  Call& call_;
  BitKernels kernels_;
  std::array<std::mutex, 16> mutexes_;
};

}  // namespace

}  // namespace pgp::cpu::itemsets

std::unique_ptr<pgp::itemsets::Processor> pgp::cpu::make_itemset_processor(Call& call) {
  return std::make_unique<itemsets::ItemsetProcessor>(call);
}
