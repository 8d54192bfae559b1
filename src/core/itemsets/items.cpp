#include "core/itemsets/items.h"
#include "core/exec/loops.h"
#include "core/exec/sort.h"
#include "core/itemsets/costs.h"

#include <algorithm>
#include <bit>

namespace pgp::itemsets {
namespace {

// With fewer spare items, or with no basket as long, a search would gain little.
constexpr size_t kWorthSparing = 256;

// Classes of items, which each basket splits into the items that it holds and the others.
class Partition {
 public:
  // At first a class is the items of one count.
  Partition(Call& call, const ItemRanking& ranking, std::span<const Code> items)
      : call_(call), class_of_(filled_buffer(call, ranking.counts.size(), kNoCode)) {
    for (size_t i = 0; i < items.size(); ++i) {
      if (i % 65536 == 0) call.check();
      if (i == 0 || ranking.counts[items[i]] != ranking.counts[items[i - 1]])
        classes_.push_back({});
      class_of_[items[i]] = classes_.size() - 1;
      ++classes_.back().size;
    }
  }

  size_t classes() const { return classes_.size() - unused_.size(); }
  uint32_t class_of(Code item) const { return class_of_[item]; }

  void split_by(uint32_t basket, std::span<const Code> items) {
    for_each_chunk(call_, items, [&](std::span<const Code> chunk) {
      for (const Code item : chunk) {
        if (class_of_[item] != kNoCode) class_of_[item] = move_from(class_of_[item], basket);
      }
    });
  }

 private:
  struct Class {
    uint32_t size = 0;
    uint32_t split_by = kNoCode;  // the last basket to hold one of its items
    uint32_t successor = 0;       // the class to which that basket's items go
  };

  uint32_t move_from(uint32_t old, uint32_t basket) {
    if (classes_[old].split_by != basket) {
      if (unused_.empty()) {
        unused_.push_back(classes_.size());
        classes_.push_back({});
      }
      classes_[old].split_by = basket;
      classes_[old].successor = unused_.back();
      unused_.pop_back();
    }
    const uint32_t successor = classes_[old].successor;
    ++classes_[successor].size;
    if (--classes_[old].size == 0) unused_.push_back(old);
    return successor;
  }

  Call& call_;
  Buffer<uint32_t> class_of_;
  Buffer<Class> classes_;
  Buffer<uint32_t> unused_;
};

using Strategy = Overrides::Strategy;

// Bitmaps of twice the baskets' size have a row for every item that one basket in 64 holds.
size_t affordable_rows(const Context& context, const Baskets& baskets) {
  if (context.overrides.strategy == Strategy::kProjection) return 3;
  const size_t bytes = std::min(std::max(2 * baskets.bytes(), kMiB),
                                context.call.available_for(workspace::kSearchStructure) / 2);
  return std::max<size_t>(bytes / Bitmaps::bytes_for(1, baskets.size()), 1);
}

}  // namespace

std::shared_ptr<const ItemRanking> ItemRanking::of(const Context& context, const Baskets& baskets) {
  const size_t values = baskets.lists().values.size();
  const auto make = [&] {
    context.call.begin_phase("counting items");
    const GpuProfile& gpu = context.call.gpu_profile();
    const Cost cost{
        .cpu = values * costs::kScanItem / context.call.threads(),
        .gpu = costs::GpuTimes(gpu).round_trip + gpu.upload_seconds(values * sizeof(Code))};
    auto ranking = std::make_shared<ItemRanking>();
    ranking->counts = context.processors.pick(cost).count_items(baskets);
    ranking->items = iota_buffer<Code>(context.call, baskets.item_count());
    radix_sort(context.call, ranking->items, std::bit_width(baskets.size()),
               [&](Code item) { return baskets.size() - ranking->counts[item]; });
    return ranking;
  };
  constexpr size_t kWorthKeeping = 16384;
  return values < kWorthKeeping
             ? make()
             : baskets.derived().find_or_make<ItemRanking>(context.call, {}, make);
}

size_t ItemRanking::reaching(uint64_t count) const {
  const auto reaches = [&](Code item) { return counts[item] >= count; };
  return std::partition_point(items.begin(), items.end(), reaches) - items.begin();
}

Twins::Twins(const Context& context, const Baskets& baskets, const ItemRanking& ranking,
             size_t frequent, size_t kept) {
  Call& call = context.call;
  const size_t least = context.overrides.always_spare_twins ? 1 : kWorthSparing;
  // What all baskets hold is implied at the root, once.
  const size_t in_all = std::min(ranking.reaching(baskets.size()), frequent);
  const std::span<const Code> items(ranking.items.data() + in_all, frequent - in_all);
  if (baskets.longest() < std::max(least, kept) || items.size() < least) return;

  Partition partition(call, ranking, items);
  const auto is_worthwhile = [&] { return items.size() - partition.classes() >= least; };
  for (size_t basket = 0; basket < baskets.size() && is_worthwhile(); ++basket) {
    call.check();
    partition.split_by(basket, baskets.lists()[basket]);
  }
  if (!is_worthwhile()) return;

  Buffer<Code> sorted(items);
  parallel_sort(call, std::span(sorted), [&](Code a, Code b) {
    return std::pair(partition.class_of(a), a) < std::pair(partition.class_of(b), b);
  });
  list_of_ = filled_buffer(call, baskets.item_count(), kNoCode);
  for (size_t first = 0, i = 0; i < sorted.size(); ++i) {
    if (i % 65536 == 0) call.check();
    if (partition.class_of(sorted[i]) != partition.class_of(sorted[first])) first = i;
    if (i - first < kept) continue;
    if (i - first == kept) {
      list_of_[sorted[first]] = spares_.size();
      spares_.end_list();
    }
    list_of_[sorted[i]] = kSpare;
    spares_.values.push_back(sorted[i]);
    ++spares_.starts.back();
  }
}

// One thread's tallies of the items in the baskets that hold a prefix.
class ExtensionCounter::Scanner : Immovable {
 public:
  explicit Scanner(const ExtensionCounter& counter)
      : counter_(counter),
        call_(counter.context_.call),
        tallies_(filled_buffer<uint32_t>(call_, counter.baskets_.item_count(), 0)),
        touched_(tallies_.size() + 1) {
    touched_.clear();
  }

  void scan(std::span<const uint32_t> prefix) {
    for_each_chunk(call_, std::span(touched_), [&](std::span<Code> chunk) {
      for (const Code item : chunk) tallies_[item] = 0;
    });
    touched_.clear();
    const uint32_t rarest = std::ranges::max(prefix);
    tids_.clear();
    if (rarest < counter_.common_) {
      find_in_bitmaps(prefix);
    } else {
      append_in_chunks(call_, tids_, tids_of(rarest));
      for (const uint32_t row : prefix) {
        if (row != rarest) keep_baskets_with(row);
      }
    }
    uint32_t* const tallies = tallies_.data();
    Code* end = touched_.data();
    for_each_basket(call_, counter_.baskets_.lists(), tids_, [&](size_t, auto basket) {
      check_if_long(call_, basket.size());
      for_each_chunk(call_, basket, [&](std::span<const Code> chunk) {
        for (const Code item : chunk) {
          *end = item;
          end += tallies[item]++ == 0 ? 1 : 0;
        }
      });
    });
    touched_.resize(end - touched_.data());
  }

  uint32_t tally(Code item) const { return tallies_[item]; }
  // The items whose tally is not 0.
  std::span<const Code> touched() const { return touched_; }

 private:
  std::span<const uint32_t> tids_of(uint32_t row) const {
    return counter_.tid_lists_[row - counter_.common_];
  }

  void find_in_bitmaps(std::span<const uint32_t> prefix) {
    const Bitmaps& bitmaps = *counter_.bitmaps_;
    const Word* bits = bitmaps.row(prefix[0]);
    mask_.resize(bitmaps.stride());
    for (const uint32_t row : prefix.subspan(1)) {
      call_.check();
      counter_.context_.kernels.intersect(mask_.data(), bits, bitmaps.row(row), bitmaps.words());
      bits = mask_.data();
    }
    for (size_t word = 0; word < bitmaps.words(); ++word) {
      if (word % 16384 == 0) call_.check();
      for (Word left = bits[word]; left != 0; left &= left - 1) {
        tids_.push_back(word * kWordBits + std::countr_zero(left));
      }
    }
  }

  void keep_baskets_with(uint32_t row) {
    uint32_t* out = tids_.data();
    const auto keep_if = [&](const auto& holds) {
      for_each_chunk(call_, std::span(tids_), [&](std::span<uint32_t> chunk) {
        for (const uint32_t basket : chunk) {
          *out = basket;
          out += holds(basket) ? 1 : 0;
        }
      });
    };
    if (row < counter_.common_) {
      const Word* bits = counter_.bitmaps_->row(row);
      keep_if([&](uint32_t at) { return (bits[at / kWordBits] >> at % kWordBits & 1) != 0; });
    } else {
      const std::span<const uint32_t> others = tids_of(row);
      auto next = others.begin();
      keep_if([&](uint32_t basket) {
        next = std::lower_bound(next, others.end(), basket);
        return next != others.end() && *next == basket;
      });
    }
    tids_.resize(out - tids_.data());
  }

  const ExtensionCounter& counter_;
  Call& call_;
  Buffer<uint32_t> tallies_;
  Buffer<Code> touched_;
  Buffer<uint32_t> tids_;
  Buffer<Word> mask_;
};

ExtensionCounter::ExtensionCounter(const Context& context, const Baskets& baskets,
                                   const ItemRanking& ranking, size_t rows)
    : context_(context), baskets_(baskets), ranking_(ranking), scanners_(context.call.threads()) {
  Call& call = context.call;
  call.begin_phase("building bitmaps");
  common_ = std::min({rows, affordable_rows(context, baskets), Batch::kMaxCandidatesOfPrefix});
  bitmaps_ = Bitmaps::shared(call, baskets, {ranking.items.data(), common_});

  row_of_ = filled_buffer(call, baskets.item_count(), kNoCode);
  const auto number_rows = [&](size_t first) {
    call.parallel_ranges(rows - first, 1 << 17, [&](size_t begin, size_t end, unsigned) {
      for (size_t i = begin; i < end; ++i) row_of_[ranking.items[first + i]] = i;
    });
  };
  if (common_ < rows) {
    number_rows(common_);
    list_tids(call, map_values(call, baskets.lists(), row_of_), rows - common_, tid_lists_);
  }
  number_rows(0);
}

ExtensionCounter::~ExtensionCounter() = default;

ExtensionCounter::Scanner& ExtensionCounter::scanner(unsigned thread) {
  if (!scanners_[thread]) scanners_[thread] = std::make_unique<Scanner>(*this);
  return *scanners_[thread];
}

double ExtensionCounter::scanning_seconds(size_t prefix_rows, uint32_t prefix_count) const {
  // The baskets of an item are longer than most, and each takes a jump.
  const double length = 1.5 * baskets_.lists().values.size() / baskets_.size() + 16;
  return intersecting_seconds(prefix_rows) +
         (bitmaps_->words() + prefix_count * length) * costs::kScanItem;
}

double ExtensionCounter::intersecting_seconds(size_t candidates) const {
  return (candidates + 2.0) * bitmaps_->blocks() * context_.kernels.block_seconds;
}

void ExtensionCounter::list_companions(uint32_t row, uint32_t least, Buffer<Extension>& out,
                                       unsigned thread) {
  const size_t rows = ranking_.reaching(least);
  if (rows <= common_) {
    for (uint32_t other = 0; other < rows; ++other) {
      if (other != row) out.push_back({other, 0});
    }
    return;
  }
  Scanner& own = scanner(thread);
  own.scan({&row, 1});
  const size_t first = out.size();
  for_each_chunk(context_.call, own.touched(), [&](std::span<const Code> chunk) {
    for (const Code item : chunk) {
      if (own.tally(item) >= least && row_of_[item] != row) out.push_back({row_of_[item], 0});
    }
  });
  sort_any(context_.call, std::span(out).subspan(first),
           [](Extension a, Extension b) { return a.row < b.row; });
}

void ExtensionCounter::count(Batch& batch, std::span<const uint32_t> prefix_counts) {
  Buffer<uint32_t> scanned;
  Buffer<uint32_t> common;  // the prefixes that could be counted either way
  costs::Counting work;
  double least_seconds = 0;
  const auto seconds_of = [&](uint32_t prefix) {
    return std::pair(scanning_seconds(batch.prefix(prefix).size(), prefix_counts[prefix]),
                     intersecting_seconds(batch.candidates_of(prefix).size()));
  };
  for (uint32_t prefix = 0; prefix < batch.prefixes(); ++prefix) {
    if (prefix % 4096 == 0) context_.call.check();
    const std::span<Extension> candidates = batch.candidates_of(prefix);
    if (batch.prefix(prefix).empty()) {
      for (Extension& candidate : candidates) candidate.count = count_of(candidate.row);
    } else if (std::max(std::ranges::max(batch.prefix(prefix)), candidates.back().row) >= common_) {
      scanned.push_back(prefix);
    } else {
      common.push_back(prefix);
      work.prefixes += 1;
      work.candidates += candidates.size();
      const auto [scanning, intersecting] = seconds_of(prefix);
      least_seconds += std::min(scanning, intersecting);
    }
  }
  if (!common.empty()) {
    Cost cost = costs::of_counting(context_, work, *bitmaps_);
    const double host_seconds = costs::of_counting(context_, work, 0, 0).cpu;
    cost.cpu = std::min(cost.cpu, host_seconds + least_seconds / context_.call.threads());
    Processor& processor = context_.processors.pick(cost);
    if (processor.location() == Location::kHost &&
        context_.overrides.strategy != Strategy::kLevelWise) {
      size_t left = 0;
      for (const uint32_t prefix : common) {
        const auto [scanning, intersecting] = seconds_of(prefix);
        if (scanning < intersecting) {
          scanned.push_back(prefix);
        } else {
          common[left++] = prefix;
        }
      }
      common.resize(left);
    }
    intersect(processor, batch, common);
  }
  scan(batch, scanned);
}

void ExtensionCounter::scan(Batch& batch, std::span<const uint32_t> prefixes) {
  if (prefixes.empty()) return;
  Call& call = context_.call;
  const size_t grain = ceil_div(prefixes.size(), 64 * size_t{call.threads()});
  call.parallel_ranges(prefixes.size(), grain, [&](size_t begin, size_t end, unsigned thread) {
    Scanner& own = scanner(thread);
    for (const uint32_t prefix : prefixes.subspan(begin, end - begin)) {
      call.check();
      own.scan(batch.prefix(prefix));
      for (Extension& candidate : batch.candidates_of(prefix)) {
        candidate.count = own.tally(ranking_.items[candidate.row]);
      }
    }
  });
  call.add_slices(1);
}

void ExtensionCounter::intersect(Processor& processor, Batch& batch,
                                 std::span<const uint32_t> prefixes) {
  const size_t limit = context_.batch_limit(processor);
  while (!prefixes.empty()) {
    Batch part;
    while (part.prefixes() < prefixes.size() && part.weight() < limit) {
      const uint32_t prefix = prefixes[part.prefixes()];
      part.prefix_rows.append(batch.prefix(prefix));
      const std::span<const Extension> candidates = batch.candidates_of(prefix);
      Extension* out = part.candidates.extend(candidates.size());
      for (const Extension candidate : candidates) *out++ = {candidate.row, 0};
      part.end_prefix();
    }
    const auto narrowed = narrow(context_, *bitmaps_, part, processor.location());
    processor.count(narrowed ? *narrowed : *bitmaps_, part);
    const Extension* counted = part.candidates.data();
    for (const uint32_t prefix : prefixes.first(part.prefixes())) {
      for (Extension& candidate : batch.candidates_of(prefix)) candidate.count = (counted++)->count;
    }
    prefixes = prefixes.subspan(part.prefixes());
  }
}

}  // namespace pgp::itemsets
