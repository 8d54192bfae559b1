// Matching on the GPU.
//
// A pass takes a batch of queries through the table, one slice at a time; a table that fits the GPU
// is one resident slice. A Selector compares the slice's rows with the queries, and appends the
// near ones to each query's list, in rounds between which the cutoffs fall (candidates.h). This
// file sizes the batches, the lists and the rounds, from the memory at hand and from how long a
// launch may take.
//
// start() only queues that work. The host later downloads the lists, and ranks their rows by exact
// distance while the GPU runs the next pass. A query is settled if its k-th distance is within the
// distance that its cutoff proves for all unlisted rows. Any other is searched again.
#include <algorithm>
#include <array>
#include <cassert>

#include "cuda/match/selector.h"

namespace pgp::gpu::match {
namespace {

std::span<const std::byte> values_of(const Rows& rows) {
  return {static_cast<const std::byte*>(rows.values), rows.count * rows.value_bytes()};
}

std::span<const Code> codes_of(const Rows& rows) {
  return {rows.codes, rows.count * rows.nominals};
}

Rows moved_to(Rows rows, const void* values, const Code* codes) {
  rows.values = values;
  rows.codes = codes;
  rows.ids = nullptr;
  rows.outcomes = nullptr;
  return rows;
}

// The host's half of a pass on the GPU: download the shortlists, rank them, and check the proof.
class ShortlistPass : public Pass {
 public:
  // `shortlists` is what CandidateLists::collect() has just returned.
  ShortlistPass(Call& call, Buffer<RowNumber> queries, DeviceBuffer<uint32_t> shortlists)
      : call_(call),
        queries_(std::move(queries)),
        shortlists_(std::move(shortlists)),
        collected_(lease_of(call).context()) {
    collected_.record(lease_of(call).compute());
  }

  Buffer<RowNumber> finish(Ranking& ranking) override {
    const Rows& table = ranking.problem().table;
    const size_t count = queries_.size();
    const Buffer<uint32_t> words =
        download(count * (2 * std::min<size_t>(ranking.problem().most_neighbours(), 32)) + 4096);
    const auto* shortlists = reinterpret_cast<const Shortlist*>(&words[ShortlistLayout::kHeader]);
    const auto rows_of = [&](size_t i) {
      return std::span(words.data() + ShortlistLayout::first_row(count) + shortlists[i].first,
                       shortlists[i].count);
    };

    // A task ranks about this many rows: the lists of several queries, or a part of a long one.
    const size_t grain = ceil_div(65536, table.width + 64);
    const size_t average = ceil_div(words[0] + 1, count);
    const size_t queries_per_task = ceil_div(grain, average);
    const size_t parts = ceil_div(average, grain);
    call_.parallel_for(ceil_div(count, queries_per_task) * parts, [&](size_t task,
                                                                      unsigned thread) {
      const size_t begin = task / parts * queries_per_task;
      const size_t end = std::min(count, begin + queries_per_task);
      for (size_t i = begin; i < end; ++i) {
        if (i + 1 < end) {
          for (const RowNumber row : rows_of(i + 1).first(std::min(shortlists[i + 1].count, 16U)))
            table.prefetch(row);
        }
        const std::span rows = rows_of(i);
        const size_t first = rows.size() * (task % parts) / parts;
        const size_t last = rows.size() * (task % parts + 1) / parts;
        ranking.offer(queries_[i], rows.subspan(first, last - first), thread);
      }
    });

    Buffer<RowNumber> open;
    for (size_t i = 0; i < count; ++i) {
      if (!(ranking.radius(queries_[i]) <= shortlists[i].least_distance))
        open.push_back(queries_[i]);
    }
    return open;
  }

 private:
  // The number of listed rows is not known yet, so the expected number of them comes along with the
  // header. The copies have their own stream, since the next pass may be queued already.
  Buffer<uint32_t> download(size_t expected_rows) {
    Lease& lease = lease_of(call_);
    Buffer<uint32_t> words;
    const auto download_up_to = [&](size_t end) {
      const size_t begin = words.size();
      if (end <= begin) return;
      words.resize(end);
      lease.download(&words[begin], shortlists_.data() + begin, (end - begin) * sizeof(uint32_t),
                     lease.downloads());
    };
    const size_t first_row = ShortlistLayout::first_row(queries_.size());
    collected_.block(lease.downloads());
    download_up_to(std::min(shortlists_.size(), first_row + expected_rows));
    download_up_to(first_row + words[0]);
    shortlists_ = {};
    return words;
  }

  Call& call_;
  Buffer<RowNumber> queries_;
  DeviceBuffer<uint32_t> shortlists_;
  Event collected_;
};

constexpr size_t kLongestList = size_t{1} << 22;
constexpr size_t kLongestBitList = size_t{1} << 20;
constexpr size_t kLargestBitSlice = 512 * kMiB;
constexpr size_t kLargestBatch = 32768;
// With no more queries, a launch costs more than the rows that a looser cutoff lets through.
constexpr size_t kFewQueries = 256;
// A search that is expected to take no longer than this goes ahead of other calls' work.
constexpr double kShortSearchSeconds = 0.005;

struct SelectorState {
  std::unique_ptr<Selector> selector;
  size_t slice_rows = 0;  // that the selector has the memory for
};

// Where all pairs of bits tie, a launch takes several times as long as expected.
double longest_launch(const Problem& problem) {
  return Pacer::kLongestLaunch / (problem.table.is_packed ? 3 : 1);
}

class MatchProcessor : public Processor {
 public:
  MatchProcessor(Call& call, Kernel wanted)
      : call_(call), gpu_(call.gpu_profile()), wanted_(wanted), pacer_(call) {}

  Location location() const override { return Location::kGpu; }
  Kernel choose_kernel(const Problem& problem) const override {
    return choose_gpu_kernel(call_, problem, wanted_);
  }

  size_t batch_size(const Problem& problem, const PassPlan& plan) override {
    const SelectorState& state = state_for(problem, plan);
    const size_t query_bytes = CandidateLists::kBytesPerEntry * least_capacity(problem, plan) + 64 +
                               state.selector->bytes_per_query();
    const double tile_seconds = gpu_seconds_per_pair(gpu_, problem, plan.kernel) *
                                static_cast<double>(state.selector->tile_rows());
    size_t most =
        std::min({batch_bytes() / query_bytes,
                  static_cast<size_t>(longest_launch(problem) / tile_seconds), kLargestBatch});
    if (!problem.table.is_packed) {
      // One thread of the host prepares the scan's queries.
      if (plan.kernel == Kernel::kScan) most = std::min(most, kMiB / (problem.table.width + 4096));
      // Where another batch costs no pass over the stored table, a few keep both devices busy.
      if (state.slice_rows >= problem.table.count && table_->resident_rows() != nullptr) {
        most = std::min(most, std::max<size_t>(problem.queries.count / 4 + 1, 4096));
      }
    }
    return std::max<size_t>(most, 1);
  }

  std::unique_ptr<Pass> start(const Problem& problem, Buffer<RowNumber> queries,
                              const PassPlan& plan) override {
    assert(!queries.empty() && std::ranges::is_sorted(queries));
    const SelectorState& state = state_for(problem, plan);
    Selector& selector = *state.selector;
    const Rows table = table_for_kernels(problem);
    selector.load_queries(problem, queries);
    CandidateLists candidates(
        call_, queries.size(), capacity_for(problem, plan, queries.size()), rank_for(problem, plan),
        problem.goal.max_distance,
        table.is_packed ? std::optional(problem.space.metric()) : std::nullopt);
    for (size_t begin = 0; begin < table.count; begin += state.slice_rows) {
      const size_t end = std::min(table.count, begin + state.slice_rows);
      if (!selector.has_table()) selector.load_rows(table_->fetch(table, begin, end), begin);
      const Rounds rounds =
          plan_rounds(problem, plan, selector.tile_rows(), end - begin, candidates);
      candidates.run_rounds(rounds, selector.calibration(), pacer_, [&](size_t first, size_t last) {
        selector.compare(first, last, candidates);
      });
      call_.add_slices(1);
    }
    return std::make_unique<ShortlistPass>(call_, std::move(queries), candidates.collect());
  }

 private:
  // Rows of bits take their ranks in the TieOrder to the GPU, as their codes.
  Rows table_for_kernels(const Problem& problem) const {
    Rows table = problem.table;
    if (table.is_packed) {
      table.codes = tie_order_->ranks.data();
      table.nominals = 1;
    }
    return table;
  }

  const SelectorState& state_for(const Problem& problem, const PassPlan& plan) {
    const Kernel kernel = plan.kernel;
    const Rows& table = problem.table;
    // Rows that are not resident are another table each time.
    if (table.is_packed && (!tie_order_ || problem.input == nullptr)) {
      tie_order_ = TieOrder::of(call_, problem);
    }
    if (!table_) {
      if (gpu_seconds(gpu_, problem, kernel) <= kShortSearchSeconds) {
        lease_of(call_).set_priority(Priority::kShortWork);
      }
      table_.emplace(call_, table_for_kernels(problem), problem.input);
    }
    SelectorState& state = states_[static_cast<size_t>(kernel)];
    if (state.selector) return state;
    state.slice_rows = table_->most_slice_rows();
    if (kernel == Kernel::kScan) {
      state.selector = make_scan_selector(call_, problem);
    } else if (kernel == Kernel::kBoxes) {
      state.selector =
          make_box_selector(call_, problem, plan.tree ? plan.tree : BoxTree::of(call_, problem));
      state.slice_rows = table.count;
    } else if (table.is_packed) {
      state.selector = make_bit_tiles(call_, table.width, kernel == Kernel::kTensor);
    } else {
      const Rows* whole = state.slice_rows >= table.count ? table_->resident_rows() : nullptr;
      state.selector = make_quantized_selector(call_, problem, kernel, whole);
    }
    if (const size_t row_bytes = state.selector->bytes_per_row();
        row_bytes > 0 && !state.selector->has_table()) {
      const size_t bytes = std::min(call_.available_for(workspace::kGpuQuantizedRows),
                                    table.is_packed ? kLargestBitSlice : SIZE_MAX);
      state.slice_rows =
          std::min(state.slice_rows, std::max(bytes / row_bytes, state.selector->tile_rows()));
    }
    return state;
  }

  // The memory for a batch's lists and queries. The shortlists pass through host memory too.
  size_t batch_bytes() const {
    return std::min(call_.available_for(workspace::kGpuQueryBatch),
                    call_.available_for(workspace::kShortlists));
  }

  // The rank at which the cutoffs are set. The host drops the rows that have a query's own id, and
  // a retry allows for scores that were too hopeful.
  size_t rank_for(const Problem& problem, const PassPlan& plan) const {
    const Goal& goal = problem.goal;
    if (problem.table.is_packed) {
      const size_t own = goal.exclude_self ? tie_order_->most_rows_of_one_id : 0;
      return std::min(problem.most_neighbours() + own, problem.table.count);
    }
    if (goal.k >= problem.table.count) return problem.table.count + 1;
    const size_t k = goal.k + (goal.exclude_self ? 1 : 0);
    return plan.is_retry ? 2 * k + 64 : k;
  }

  // A round that grows fourfold adds about three times the rank to a list.
  size_t least_capacity(const Problem& problem, const PassPlan& plan) const {
    const bool has_bits = problem.table.is_packed;
    size_t expected = rank_for(problem, plan);
    // How many rows lie within a radius shows only when a list overflows.
    if (problem.goal.max_distance < kInfinity)
      expected = std::min<size_t>(expected, has_bits ? 64 : 128);
    size_t wanted = 8 * expected + 256;
    // The scan shuffles whole tiles, so a sorted table brings its good rows in runs.
    if (plan.is_retry || plan.kernel == Kernel::kScan) {
      wanted = has_bits ? 8 * expected + 32768 : std::max<size_t>(2 * wanted, 16384);
    }
    return std::min({wanted, problem.table.count, has_bits ? kLongestBitList : kLongestList});
  }

  // Lists cost no time until they fill, so a few queries get long ones, which can take many ties.
  // But many small batches may run at once, and each should take little memory.
  size_t capacity_for(const Problem& problem, const PassPlan& plan, size_t queries) const {
    const size_t affordable = batch_bytes() / queries / CandidateLists::kBytesPerEntry;
    const size_t even = kLongestList / queries;
    const size_t generous = problem.table.is_packed
                                ? std::min<size_t>(kLongestBitList / queries, 32768)
                                : std::clamp<size_t>(32768, even / 4, even);
    const size_t wanted = std::max(least_capacity(problem, plan), generous);
    return std::max<size_t>(std::min({wanted, affordable, problem.table.count}), 1);
  }

  // The rounds for a slice of `rows`, in tiles of `tile`. Few queries with long lists take fewer
  // rounds.
  Rounds plan_rounds(const Problem& problem, const PassPlan& plan, size_t tile, size_t rows,
                     const CandidateLists& candidates) const {
    const size_t rank = rank_for(problem, plan);
    const size_t capacity = candidates.capacity();
    size_t queries = candidates.queries();
    const bool are_few = queries <= kFewQueries;
    size_t growth = 4;
    size_t first_rows = 0;
    if (problem.table.is_packed) {
      if (are_few && capacity >= 64 * std::max(rank, tile)) {
        growth = 16;
        first_rows = growth * tile;
      }
      // The tiled and tensor kernels pad the queries to whole tiles.
      if (plan.kernel != Kernel::kScan) queries = round_up(queries, tile);
    } else if (are_few) {
      growth = std::clamp<size_t>(capacity / (16 * rank), 4, 32);
      first_rows = std::min<size_t>(capacity / 4, 1024);
    }
    return {.tiles = ceil_div(rows, tile),
            .first_tiles = ceil_div(std::max({2 * rank, first_rows, tile}), tile),
            .growth = growth,
            .tile_seconds = gpu_seconds_per_pair(gpu_, problem, plan.kernel) *
                            static_cast<double>(tile * queries),
            .fixed_seconds = (problem.table.is_packed ? 4 : 5) * gpu_.launch_seconds,
            .longest_seconds = longest_launch(problem)};
  }

  Call& call_;
  const GpuProfile& gpu_;
  Kernel wanted_;
  Pacer pacer_;
  std::shared_ptr<const TieOrder> tie_order_;  // for rows of bits
  std::optional<DeviceTable> table_;
  std::array<SelectorState, 5> states_;  // by kernel
};

}  // namespace

DeviceRows::DeviceRows(Call& call, const Rows& rows) : GpuCopy(call) { upload(call, rows); }

DeviceRows::DeviceRows(Call& call, const Rows& rows, std::span<const RowNumber> chosen)
    : GpuCopy(call) {
  assert(!chosen.empty() && std::ranges::is_sorted(chosen));
  if (chosen.back() - chosen.front() + 1 == chosen.size()) {
    upload(call, rows.part(chosen.front(), chosen.back() + 1));
    return;
  }
  Buffer<std::byte> values;
  Buffer<Code> codes;
  for (const RowNumber row : chosen) {
    call.check();
    values.append(values_of(rows.part(row, row + 1)));
    codes.append(codes_of(rows.part(row, row + 1)));
  }
  upload(call, moved_to(rows.part(0, chosen.size()), values.data(), codes.data()));
}

void DeviceRows::upload(Call& call, const Rows& rows) {
  values_ = {call, values_of(rows)};
  codes_ = {call, codes_of(rows)};
  rows_ = moved_to(rows, values_.data(), codes_.data());
}

DeviceTable::DeviceTable(Call& call, const Rows& table, const Input* input) {
  const size_t row_bytes = std::max<size_t>(table.row_bytes(), 1);
  if (input != nullptr) {
    resident_ = find_or_upload<DeviceRows>(call, input->derived(), {}, [&] {
      const bool fits = table.count * row_bytes <= call.available_for(workspace::kResidentCopy);
      return fits ? std::make_shared<DeviceRows>(call, table) : nullptr;
    });
  }
  const size_t slice_bytes = resident_ ? call.slice_bytes(SIZE_MAX)
                                       : std::min(call.slice_bytes(64 * kMiB),
                                                  call.available_for(workspace::kGpuRowSlice));
  most_slice_rows_ = std::max<size_t>(slice_bytes / row_bytes, 1);
  if (!resident_) ring_.emplace(call, most_slice_rows_ * row_bytes + 2 * SliceRing::kAlignment);
}

Rows DeviceTable::fetch(const Rows& table, size_t begin, size_t end) {
  if (resident_) return resident_->rows().part(begin, end);
  const Rows slice = table.part(begin, end);
  ring_->next();
  const void* values = ring_->add(values_of(slice));
  return moved_to(slice, values, slice.nominals > 0 ? ring_->add(codes_of(slice)) : nullptr);
}

}  // namespace pgp::gpu::match

std::unique_ptr<pgp::match::Processor> pgp::gpu::make_match_processor(Call& call,
                                                                      match::Kernel kernel) {
  return std::make_unique<match::MatchProcessor>(call, kernel);
}
