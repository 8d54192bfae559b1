#include "core/itemsets/baskets.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "core/exec/fresh_memory.h"
#include "core/exec/loops.h"

namespace pgp::itemsets {
namespace {

constexpr size_t kGrain = size_t{1} << 17;

// For one list within a task of many lists, which has its own check.
template <class T, class Visit>
void in_chunks(Call& call, std::span<T> list, const Visit& visit) {
  list.size() <= kGrain ? visit(list) : for_each_chunk(call, list, visit);
}

// Makes each list of `to` by write(list of `from`, out, thread), which returns the end of what it
// wrote and writes no more than it was given. `to` has the sizes of `from`, and may be `from`.
template <class Write>
void rewrite(Call& call, const Lists& from, Lists& to, const Write& write) {
  const Buffer<size_t> runs = cut_into_runs(from, kGrain);
  Buffer<size_t> run_starts;
  for (const size_t list : runs) run_starts.push_back(from.starts[list]);
  call.parallel_for(runs.size() - 1, [&](size_t run, unsigned thread) {
    const uint32_t* in = from.values.data() + run_starts[run];
    uint32_t* out = to.values.data() + run_starts[run];
    for (size_t list = runs[run]; list < runs[run + 1]; ++list) {
      const uint32_t* end = from.values.data() + from.starts[list + 1];
      out = write(std::span(std::exchange(in, end), end), out, thread);
      to.starts[list + 1] = out - to.values.data();
    }
  });

  size_t filled = 0;
  for (size_t run = 0; run + 1 < runs.size(); ++run) {
    call.check();
    const size_t gap = run_starts[run] - filled;
    const size_t end = to.starts[runs[run + 1]];
    if (gap != 0) {
      const std::span moved(to.values.data() + run_starts[run], to.values.data() + end);
      for_each_chunk(call, moved, [&](std::span<uint32_t> chunk) {
        std::ranges::copy(chunk, chunk.data() - gap);
      });
      for (size_t list = runs[run]; list < runs[run + 1]; ++list) to.starts[list + 1] -= gap;
    }
    filled = end - gap;
  }
  to.values.resize(filled);
  to.values.shrink_to_fit();
}

// `seen` has a bit for each item, and is all zeros before and after.
Code* drop_repeats(Call& call, Code* begin, Code* end, Buffer<uint64_t>& seen) {
  Code* out = begin;
  in_chunks(call, std::span(begin, end), [&](std::span<Code> chunk) {
    for (const Code item : chunk) {
      const uint64_t bit = uint64_t{1} << (item % 64);
      *out = item;
      out += (seen[item / 64] & bit) == 0 ? 1 : 0;
      seen[item / 64] |= bit;
    }
  });
  in_chunks(call, std::span(begin, out), [&](std::span<Code> chunk) {
    for (const Code item : chunk) seen[item / 64] = 0;
  });
  return out;
}

constexpr size_t kRunsBetweenChecks = size_t{1} << 16;

// Calls action(run, position of its first item) on threads, each of which has baskets of its own.
template <class Action>
void for_each_run(Call& call, std::span<const Run> runs, size_t baskets, const Action& action) {
  // Every part reads all runs, so more parts would gain little.
  const size_t parts = std::min<size_t>({call.threads(), 8, runs.size() / kRunsBetweenChecks + 1});
  call.parallel_ranges(baskets, ceil_div(baskets, parts), [&](size_t begin, size_t end, unsigned) {
    struct Positioned {
      Run run;
      size_t first_item;
    };
    // Picking the runs out first takes no branch, and lets their cache misses overlap.
    constexpr size_t kAtOnce = 1024;
    Buffer<Positioned> own(kAtOnce);
    size_t position = 0;
    for (size_t first = 0; first < runs.size(); first += kAtOnce) {
      call.check();
      Positioned* out = own.data();
      for (const Run run : runs.subspan(first, std::min(kAtOnce, runs.size() - first))) {
        *out = {run, std::exchange(position, position + run.items)};
        out += run.basket - begin < end - begin ? 1 : 0;
      }
      for (const Positioned& positioned : std::span(own.data(), out))
        action(positioned.run, positioned.first_item);
    }
  });
}

}  // namespace

Buffer<size_t> cut_into_runs(const Lists& lists, size_t grain) {
  Buffer<size_t> bounds(1, 0);
  while (bounds.back() < lists.size()) {
    const size_t* first = &lists.starts[bounds.back()];
    const size_t* end = std::partition_point(
        first + 1, &lists.starts.back(),
        [&](const size_t& start) { return start - *first + (&start - first) < grain; });
    bounds.push_back(end - lists.starts.data());
  }
  return bounds;
}

Lists map_values(Call& call, const Lists& lists, std::span<const Code> map) {
  Lists mapped;
  mapped.starts.resize(lists.starts.size());
  mapped.values.resize(lists.values.size());
  rewrite(call, lists, mapped, [&](std::span<const uint32_t> list, uint32_t* out, unsigned) {
    in_chunks(call, list, [&, map](std::span<const uint32_t> chunk) {
      for (const uint32_t value : chunk) {
        *out = map[value];
        out += *out != kNoCode ? 1 : 0;
      }
    });
    return out;
  });
  return mapped;
}

Baskets::Baskets(Call& call, Lists lists, size_t item_count, std::span<const Code> codes)
    : lists_(std::move(lists)), item_count_(item_count) {
  if (size() > kMaxBaskets) {
    throw Error(ErrorCode::kLimitExceeded, concat("table_expr gives ", size(), " baskets"),
                concat("Select at most ", kMaxBaskets, " baskets."));
  }
  struct alignas(64) Scratch {
    Buffer<uint64_t> seen;
    size_t longest = 0;
  };
  std::vector<Scratch> scratch(call.threads());
  rewrite(call, lists_, lists_, [&](std::span<const Code> basket, Code* out, unsigned thread) {
    Code* end = out;
    int64_t previous = -1;
    bool ascending = true;
    in_chunks(call, basket, [&](std::span<const Code> chunk) {
      for (const Code item : chunk) {
        const Code code = codes.empty() ? item : codes[item];
        ascending &= code > std::exchange(previous, code);
        *end++ = code;
      }
    });
    Scratch& own = scratch[thread];
    if (!ascending) {
      if (own.seen.empty()) own.seen.assign(ceil_div(item_count, 64), 0);
      end = drop_repeats(call, out, end, own.seen);
    }
    own.longest = std::max<size_t>(own.longest, end - out);
    return end;
  });
  lists_.starts.shrink_to_fit();
  for (const Scratch& own : scratch) longest_ = std::max(longest_, own.longest);
}

std::unique_ptr<Baskets> Baskets::select(Call& call, std::span<const Code> items,
                                         size_t length) const {
  if (items.empty() && length < 3) return nullptr;
  Buffer<uint8_t> wanted(item_count_, 0);
  for (const Code item : items) wanted[item] = 1;
  const Buffer<size_t> runs = cut_into_runs(lists_, kGrain);
  Buffer<bool> holds(size());
  std::atomic<size_t> values = 0;
  call.parallel_for(runs.size() - 1, [&](size_t run, unsigned) {
    size_t own_values = 0;
    for (size_t basket = runs[run]; basket < runs[run + 1]; ++basket) {
      size_t found = 0;
      if (!items.empty()) {
        in_chunks(call, lists_[basket], [&](std::span<const Code> chunk) {
          for (const Code item : chunk) found += wanted[item];
        });
      }
      holds[basket] = found == items.size() && lists_[basket].size() >= length;
      own_values += holds[basket] ? lists_[basket].size() : 0;
    }
    values += own_values;
  });
  if (items.empty() && values > lists_.values.size() / 4 * 3) return nullptr;
  Lists kept;
  for (size_t run = 0; run + 1 < runs.size(); ++run) {
    call.check();
    for (size_t basket = runs[run]; basket < runs[run + 1]; ++basket) {
      if (!holds[basket]) continue;
      append_in_chunks(call, kept.values, lists_[basket]);
      kept.end_list();
    }
  }
  return std::make_unique<Baskets>(call, std::move(kept), item_count_);
}

Lists list_runs(Call& call, std::span<const Run> runs, Buffer<Code> items) {
  Lists lists;
  size_t* const ends = lists.starts.extend(runs.size());
  for (size_t i = 0, end = 0; i < runs.size(); ++i) {
    if (i % kRunsBetweenChecks == 0) call.check();
    ends[i] = end += runs[i].items;
  }
  lists.values = std::move(items);
  return lists;
}

Lists group_runs(Call& call, std::span<const Run> runs, Buffer<Code> items, size_t baskets) {
  Lists lists;
  size_t* const ends = lists.starts.extend(baskets);
  if (baskets == 0) return lists;
  call.parallel_ranges(baskets, kMiB, [&](size_t begin, size_t end, unsigned) {
    std::fill(ends + begin, ends + end, 0);
  });
  for_each_run(call, runs, baskets, [&](Run run, size_t) { ends[run.basket] += run.items; });
  for (size_t i = 0, start = 0; i < baskets; ++i) {
    if (i % kRunsBetweenChecks == 0) call.check();
    start += std::exchange(ends[i], start);
  }
  lists.values.resize(items.size());
  for_each_run(call, runs, baskets, [&](Run run, size_t first_item) {
    size_t& end = ends[run.basket];
    for_each_chunk(call, std::span(items.data() + first_item, run.items),
                   [&](std::span<Code> chunk) {
                     for (const Code item : chunk) lists.values[end++] = item;
                   });
  });
  return lists;
}

// Each part of the baskets has its own position in every item's list.
void list_tids(Call& call, const Lists& baskets, size_t items, Lists& tids) {
  size_t parts = std::clamp<size_t>(baskets.values.size() / (4 * items + 4096), 1, call.threads());
  const Buffer<size_t> runs =
      cut_into_runs(baskets, ceil_div(baskets.values.size() + baskets.size(), parts));
  parts = runs.size() - 1;
  Buffer<size_t> positions = filled_buffer<size_t>(call, parts * items, 0);
  const auto for_each_item = [&](const auto& action) {
    call.parallel_for(parts, [&](size_t part, unsigned) {
      size_t* own = &positions[part * items];
      for (size_t basket = runs[part]; basket < runs[part + 1]; ++basket) {
        if (basket % 64 == 0) call.check();
        in_chunks(call, baskets[basket], [&](std::span<const uint32_t> chunk) {
          for (const uint32_t item : chunk) action(basket, own[item]);
        });
      }
    });
  };
  for_each_item([](size_t, size_t& tally) { ++tally; });
  tids.starts.resize(1);
  size_t total = 0;
  for (size_t item = 0; item < items; ++item) {
    if (item % 65536 == 65535) call.check();
    for (size_t part = 0; part < parts; ++part) {
      total += std::exchange(positions[part * items + item], total);
    }
    tids.starts.push_back(total);
  }
  for_each_item([out = tids.values.reuse_for(total)](size_t basket, size_t& position) {
    out[position++] = basket;
  });
}

std::shared_ptr<Bitmaps> Bitmaps::build(Call& call, const Baskets& baskets,
                                        std::span<const Code> items, size_t begin, size_t end) {
  auto bitmaps = std::make_shared<Bitmaps>();
  const size_t rows = items.size();
  bitmaps->reset(rows, end - begin);
  touch_on_threads(call, std::span(bitmaps->bits_));
  std::ranges::copy(items, bitmaps->items_.begin());
  // Other items go to a spare row, which saves a branch that cannot be predicted.
  Buffer<uint32_t> row_of = filled_buffer<uint32_t>(call, baskets.item_count(), rows);
  for (size_t row = 0; row < rows; ++row) row_of[items[row]] = row;

  const size_t stride = bitmaps->stride();
  const size_t grain = std::clamp<size_t>(stride / kBlockWords / (4 * call.threads()), 1, 16);
  call.parallel_ranges(stride, grain * kBlockWords, [&](size_t first, size_t last, unsigned) {
    Buffer<Word> column(rows + 1, 0);
    for (size_t word = first; word < last; ++word) {
      call.check();
      const size_t start = begin + word * kWordBits;
      for (size_t basket = start; basket < std::min(start + kWordBits, end); ++basket) {
        const Word bit = Word{1} << (basket - start);
        in_chunks(call, baskets.lists()[basket], [&](std::span<const Code> chunk) {
          for (const Code item : chunk) column[row_of[item]] |= bit;
        });
      }
      Word* out = bitmaps->row(0) + word;
      for (size_t row = 0; row < rows; ++row) out[row * stride] = std::exchange(column[row], 0);
    }
  });
  return bitmaps;
}

std::shared_ptr<Bitmaps> Bitmaps::shared(Call& call, const Baskets& baskets,
                                         std::span<const Code> items) {
  const auto make = [&] {
    auto bitmaps = build(call, baskets, items, 0, baskets.size());
    bitmaps->derived_ = &baskets.derived();
    return bitmaps;
  };
  return baskets.derived().find_or_make<Bitmaps>(
      call, {}, make, [&](const Bitmaps& kept) { return kept.rows() >= items.size(); });
}

void Bitmaps::reset(size_t rows, size_t baskets) {
  baskets_ = baskets;
  stride_ = stride_for(baskets);
  bits_.reuse_for(rows * stride_);
  items_.reuse_for(rows);
}

void Bitmaps::clear_bits(Call& call) {
  call.parallel_ranges(bits_.size(), size_t{1} << 20, [&](size_t begin, size_t end, unsigned) {
    std::fill(bits_.data() + begin, bits_.data() + end, 0);
  });
}

}  // namespace pgp::itemsets
