#include "core/itemsets/baskets.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "core/base/error.h"
#include "core/exec/loops.h"

namespace pgp::itemsets {
namespace {

constexpr size_t kGrain = size_t{1} << 17;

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
      for_each_piece(call, moved, [&](std::span<uint32_t> piece) {
        std::ranges::copy(piece, piece.data() - gap);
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
  for_each_piece(call, std::span(begin, end), [&](std::span<Code> piece) {
    for (const Code item : piece) {
      const uint64_t bit = uint64_t{1} << (item % 64);
      *out = item;
      out += (seen[item / 64] & bit) == 0 ? 1 : 0;
      seen[item / 64] |= bit;
    }
  });
  for_each_piece(call, std::span(begin, out), [&](std::span<Code> piece) {
    for (const Code item : piece) seen[item / 64] = 0;
  });
  return out;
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
    for_each_piece(call, list, [&, map](std::span<const uint32_t> piece) {
      for (const uint32_t value : piece) {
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
    for_each_piece(call, basket, [&](std::span<const Code> piece) {
      for (const Code item : piece) {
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
        for_each_piece(call, lists_[basket], [&](std::span<const Code> piece) {
          for (const Code item : piece) found += wanted[item];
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
      append_in_pieces(call, kept.values, lists_[basket]);
      kept.end_list();
    }
  }
  return std::make_unique<Baskets>(call, std::move(kept), item_count_);
}

}  // namespace pgp::itemsets
