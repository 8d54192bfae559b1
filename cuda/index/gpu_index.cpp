// Searching an index's copy on the GPU. A pass uploads all its queries at once, fills their lists
// in rounds (cuda/match/candidates.h), and downloads the lists at once.
#include <cmath>
#include <mutex>

#include "cuda/index/kernel.h"

namespace pgp::gpu::index {
namespace {

// An index copy's panels on the GPU. Unlike other derived values, they follow their input's
// changes.
class DevicePanels : public GpuCopy {
 public:
  // The copy's panels, brought up to date, or null if they do not fit. Keep the copy locked for
  // reading while using them.
  static std::shared_ptr<DevicePanels> of(Call& call, const IndexCopy& copy) {
    const size_t needed = copy.panels() * copy.layout().bytes();
    // Allow for growth, since panels that outgrow their memory are all uploaded again.
    const size_t bytes = needed + needed / 8 + 8 * copy.layout().bytes();
    std::shared_ptr<DevicePanels> resident = find_or_upload<DevicePanels>(
        call, copy.derived(), {},
        [&] {
          const bool fits = bytes <= call.available_for(workspace::kGpuIndexCopy);
          return fits ? std::make_shared<DevicePanels>(call, copy, bytes) : nullptr;
        },
        [&](const DevicePanels& kept) { return kept.panels_.size() >= needed; });
    if (resident) resident->catch_up(call, copy);
    return resident;
  }

  DevicePanels(Call& call, const IndexCopy& copy, size_t bytes)
      : GpuCopy(call), panels_(call, bytes) {
    catch_up(call, copy);
  }

  const std::byte* panels() const { return panels_.data(); }
  size_t gpu_bytes() const override { return panels_.bytes(); }

 private:
  // No kernel is using panels that are behind: each pass catches up first, and ends before the copy
  // can change again.
  void catch_up(Call& call, const IndexCopy& copy) {
    const std::lock_guard lock(mutex_);
    if (generation_ == copy.generation()) return;
    Lease& lease = lease_of(call);
    const size_t panel_bytes = copy.layout().bytes();
    size_t first = 0;
    size_t end = 0;
    const auto upload_run = [&] {
      if (first == end) return;
      lease.upload(panels_.data() + first * panel_bytes, copy.panel(first),
                   (end - first) * panel_bytes, lease.compute());
    };
    copy.for_each_change(generation_, [&](size_t panel) {
      // Sending a short gap along is quicker than another copy.
      if (first == end || (panel - end) * panel_bytes > 64 * kKiB) {
        upload_run();
        first = panel;
      }
      end = panel + 1;
    });
    upload_run();
    lease.compute().wait(call);
    generation_ = copy.generation();
  }

  DeviceBuffer<std::byte> panels_;
  std::mutex mutex_;
  uint64_t generation_ = 0;
};

// Longer lists are left to the CPU, which has to sort them anyway.
constexpr size_t kMostWanted = 65536;
// Each round scores this many times the rows before it, and so adds as many times `wanted` rows.
constexpr size_t kGrowth = 16;

// All that the kernel needs of some queries, in one block of GPU memory.
class Batch {
 public:
  Batch(Call& call, const IndexCopy& copy, const DevicePanels& resident,
        std::span<const Query* const> queries) {
    args_.panels = resident.panels();
    args_.layout = copy.layout();
    args_.panel_count = copy.panels();
    args_.tiles = match::Shuffle(ceil_div(copy.panels(), kTilePanels));
    args_.group_size = queries.size() == 1 ? 1 : kGroupQueries;

    Buffer<QueryHead> heads;
    Filter all;
    for (const Query* query : queries) {
      const Filter& filter = query->filter;
      heads.push_back({query->encoded.terms, static_cast<uint32_t>(all.conditions.size()),
                       static_cast<uint32_t>(filter.conditions.size())});
      for (Condition condition : filter.conditions) {
        condition.first_range += all.ranges.size();
        all.conditions.push_back(condition);
      }
      all.ranges.append(filter.ranges);
    }
    const match::Form form = copy.quantizer().form();
    const size_t quads =
        match::takes_bits(form) ? add<uint8_t>(interleave(queries, &EncodedQuery::bits))
        : is_integer_form(form) ? add<int16_t>(interleave(queries, &EncodedQuery::integers))
                                : add<float>(interleave(queries, &EncodedQuery::numbers));
    const size_t centre = add(copy.quantizer().kernel_centre());
    const size_t first_head = add<QueryHead>(heads);
    const size_t conditions = add<Condition>(all.conditions);
    const size_t ranges = add<KeyRange>(all.ranges);
    uploaded_ = {call, std::span<const std::byte>(packed_)};
    args_.quads = uploaded_.data() + quads;
    args_.centre = reinterpret_cast<const float*>(uploaded_.data() + centre);
    args_.heads = reinterpret_cast<const QueryHead*>(uploaded_.data() + first_head);
    args_.conditions = reinterpret_cast<const Condition*>(uploaded_.data() + conditions);
    args_.ranges = reinterpret_cast<const KeyRange*>(uploaded_.data() + ranges);
  }

  const ScoringArgs& args() const { return args_; }

 private:
  template <class T>
  Buffer<T> interleave(std::span<const Query* const> queries,
                       Buffer<T> EncodedQuery::*columns) const {
    constexpr size_t kQuad = PanelLayout::kQuad;
    const size_t size = args_.group_size;
    const size_t quads = args_.layout.quads;
    Buffer<T> values(round_up(queries.size(), size) * quads * kQuad, 0);
    for (size_t i = 0; i < queries.size(); ++i) {
      for (size_t quad = 0; quad < quads; ++quad) {
        std::copy_n(&(queries[i]->encoded.*columns)[quad * kQuad], kQuad,
                    &values[((i / size * quads + quad) * size + i % size) * kQuad]);
      }
    }
    return values;
  }

  // Appends the values to the upload, and returns where they start.
  template <class T>
  size_t add(std::span<const T> values) {
    while (packed_.size() % 16 != 0) packed_.push_back({});
    const size_t start = packed_.size();
    packed_.append(std::as_bytes(values));
    return start;
  }

  ScoringArgs args_;
  Buffer<std::byte> packed_;
  DeviceBuffer<std::byte> uploaded_;
};

class IndexProcessor : public Processor {
 public:
  explicit IndexProcessor(Call& call) : call_(call) {}

  Location location() const override { return Location::kGpu; }

  Shortlists pass(const IndexCopy& copy, std::span<const Query* const> queries) override {
    Shortlists lists(queries.size());
    const size_t slots = copy.panels() * PanelLayout::kRows;
    size_t wanted = 0;
    for (const Query* query : queries) wanted = std::max(wanted, query->wanted);
    // If one more row is wanted than there are, no cutoff is ever set.
    wanted = std::min(wanted, slots + 1);
    if (slots == 0) {
      for (std::optional<Shortlist>& list : lists) list.emplace();
      return lists;
    }
    if (wanted > kMostWanted) return lists;
    lease_of(call_).set_priority(Priority::kShortWork);
    const std::shared_ptr<DevicePanels> resident = DevicePanels::of(call_, copy);
    if (!resident) return lists;

    // Rows that lie together are often alike, so a round may add many more than expected.
    const size_t capacity = std::min(std::max<size_t>(2 * kGrowth * wanted, 16384), slots);
    const size_t list_bytes = capacity * match::CandidateLists::kBytesPerEntry;
    const size_t most =
        std::min(call_.available_for(workspace::kGpuQueryBatch) / list_bytes, lists.size());
    for (size_t done = 0; most > 0 && done < lists.size(); done += most) {
      const size_t count = std::min(most, lists.size() - done);
      const Batch batch(call_, copy, *resident, queries.subspan(done, count));
      match::CandidateLists candidates(call_, count, capacity, wanted);
      const match::Form form = copy.quantizer().form();
      Pacer pacer(call_);
      candidates.run_rounds(
          plan_rounds(form, batch.args(), candidates), {}, pacer, [&](size_t first, size_t end) {
            score_tiles(call_, form, batch.args(), first, end, candidates.score_lists());
          });
      collect(candidates.score_lists(), std::min(wanted + wanted / 4 + 32, capacity),
              std::span(lists).subspan(done, count));
      call_.add_slices(1);
    }
    return lists;
  }

 private:
  match::Rounds plan_rounds(match::Form form, const ScoringArgs& args,
                            const match::CandidateLists& candidates) const {
    const GpuProfile& gpu = call_.gpu_profile();
    const size_t tiles = ceil_div(args.panel_count, kTilePanels);
    const bool lists_take_all = candidates.capacity() >= args.panel_count * PanelLayout::kRows;
    const auto tile_bytes = static_cast<double>(kTilePanels * args.layout.bytes());
    const double byte_seconds =
        1 / gpu.memory_bandwidth +
        weight_of(form) * static_cast<double>(candidates.queries()) / gpu.scalar_rate;
    return {.tiles = tiles,
            .first_tiles = lists_take_all ? tiles : candidates.capacity() / 4 / kTileRows,
            .growth = kGrowth,
            .tile_seconds = 2 * tile_bytes * byte_seconds,
            .fixed_seconds = 2 * gpu.launch_seconds};
  }

  // Lists with more ties than `most_rows` allows for take a second download. A list that has
  // overflowed, or for which there is no memory, stays declined.
  void collect(const match::ScoreLists& lists, size_t most_rows,
               std::span<std::optional<Shortlist>> found) {
    const size_t longest = download(lists, most_rows, found);
    const size_t bytes = found.size() * (1 + longest) * sizeof(Scored);
    if (longest > most_rows && bytes <= call_.available_for(workspace::kRankings)) {
      download(lists, longest, found);
    }
  }

  // Fills in the lists of up to `most_rows` rows, and returns the length of the longest of all.
  size_t download(const match::ScoreLists& lists, size_t most_rows,
                  std::span<std::optional<Shortlist>> found) {
    Buffer<Scored> entries(found.size() * (1 + most_rows));
    const DeviceBuffer<Scored> gathered(call_, entries.size());
    gather_lists(call_, lists, most_rows, gathered.data());
    gathered.download(call_, entries);
    size_t longest = 0;
    for (size_t i = 0; i < found.size(); ++i) {
      const Scored* own = &entries[i * (1 + most_rows)];
      const auto [cutoff, count] = own[0];
      if (std::isnan(cutoff)) continue;
      longest = std::max<size_t>(longest, count);
      if (count > most_rows) continue;
      found[i] = {Buffer<Scored>(std::span(own + 1, count)),
                  std::isinf(cutoff) ? std::nullopt : std::optional(cutoff)};
    }
    return longest;
  }

  Call& call_;
};

}  // namespace

}  // namespace pgp::gpu::index

std::unique_ptr<pgp::index::Processor> pgp::gpu::make_index_processor(Call& call) {
  return std::make_unique<index::IndexProcessor>(call);
}
