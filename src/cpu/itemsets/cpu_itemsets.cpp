// Counting itemsets on threads: the SIMD loops over bitmaps, and the processor that runs them.
#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <vector>

#include "core/itemsets/itemset_processor.h"
#include "cpu/dispatch.h"
#include "cpu/families.h"

#define HWY_TARGET_INCLUDE "cpu/itemsets/cpu_itemsets.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::itemsets::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Words = hn::CappedTag<Word, kBlockWords>;

void intersect(Word* out, const Word* a, const Word* b, size_t words) {
  const Words tag;
  for (size_t i = 0; i < words; i += hn::Lanes(tag)) {
    hn::Store(hn::And(hn::Load(tag, a + i), hn::Load(tag, b + i)), tag, out + i);
  }
}

HWY_INLINE hn::Vec<Words> count_bits(hn::Vec<Words> words) {
#if HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3_DL && HWY_TARGET <= HWY_SSSE3
  // These instruction sets count each byte with a table, and one instruction adds the bytes that
  // Highway would widen.
  return hn::SumsOf8(hn::PopulationCount(hn::BitCast(hn::Repartition<uint8_t, Words>(), words)));
#else
  return hn::PopulationCount(words);
#endif
}

HWY_INLINE hn::Vec<Words> add_common(hn::Vec<Words> sum, hn::Vec<Words> mask, const Word* row) {
  return hn::Add(sum, count_bits(hn::And(mask, hn::Load(Words(), row))));
}

// Counts have 32 bits, so one pass across the lanes sums two of them.
HWY_INLINE void add_sums(hn::Vec<Words> low, hn::Vec<Words> high, Extension* two) {
  const Word both = hn::GetLane(hn::SumOfLanes(Words(), hn::Add(low, hn::ShiftLeft<32>(high))));
  two[0].count += static_cast<uint32_t>(both);
  two[1].count += static_cast<uint32_t>(both >> 32);
}

void count(const Word* mask, const Word* rows, size_t stride, size_t words,
           std::span<Extension> extensions) {
  if (words == 1) {
    for (Extension& own : extensions) own.count += hwy::PopCount(*mask & rows[own.row * stride]);
    return;
  }
  const Words tag;
  Extension* next = extensions.data();
  Extension* const end = next + extensions.size();
  for (; end - next >= 4; next += 4) {
    const Word* row0 = rows + next[0].row * stride;
    const Word* row1 = rows + next[1].row * stride;
    const Word* row2 = rows + next[2].row * stride;
    const Word* row3 = rows + next[3].row * stride;
    auto sum0 = hn::Zero(tag);
    auto sum1 = sum0;
    auto sum2 = sum0;
    auto sum3 = sum0;
    for (size_t i = 0; i < words; i += hn::Lanes(tag)) {
      const auto common = hn::Load(tag, mask + i);
      sum0 = add_common(sum0, common, row0 + i);
      sum1 = add_common(sum1, common, row1 + i);
      sum2 = add_common(sum2, common, row2 + i);
      sum3 = add_common(sum3, common, row3 + i);
    }
    add_sums(sum0, sum1, next);
    add_sums(sum2, sum3, next + 2);
  }
  for (; next != end; ++next) {
    const Word* row = rows + next->row * stride;
    auto sum = hn::Zero(tag);
    for (size_t i = 0; i < words; i += hn::Lanes(tag)) {
      sum = add_common(sum, hn::Load(tag, mask + i), row + i);
    }
    next->count += hn::GetLane(hn::SumOfLanes(tag, sum));
  }
}

HWY_INLINE Word extract_bits(Word word, Word mask) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
  return _pext_u64(word, mask);
#else
  Word packed = 0;
  for (Word left = word & mask; left != 0; left &= left - 1) {
    packed |= Word{1} << hwy::PopCount(mask & ~left & (left - 1));
  }
  return packed;
#endif
}

void compress(std::span<Word> out, const Word* row, const Word* mask, size_t words) {
  Word* next = out.data();
  Word pending = 0;
  size_t filled = 0;
  for (size_t i = 0; i < words; ++i) {
    const Word packed = extract_bits(row[i], mask[i]);
    const size_t total = filled + hwy::PopCount(mask[i]);
    pending |= packed << filled;
    *next = pending;
    // Arithmetic stands in for a branch on whether the word is full, which cannot be predicted.
    const size_t full = total / 64;
    next += full;
    pending = (pending & (full - 1)) | packed >> 1 >> (63 - filled);
    filled = total % 64;
  }
  *next = pending;
  std::fill(next + 1, out.data() + out.size(), 0);
}

}  // namespace

BitKernels kernels() {
#if HWY_TARGET == HWY_AVX3_DL
  const double block_seconds = 0.8e-9;  // this instruction set has a vector popcount
#else
  const double block_seconds = 1.2e-9 * kBlockWords / hn::Lanes(Words()) + 0.6e-9;
#endif
  return {intersect, count, compress, block_seconds};
}

}  // namespace pgp::cpu::itemsets::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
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

pgp::itemsets::BitKernels pgp::cpu::bit_kernels() {
  using namespace itemsets;
  return PGP_BEST_VERSION(kernels)();
}
#endif
