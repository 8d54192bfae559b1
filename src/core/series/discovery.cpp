// One join gives the profile of all series. Each group, which is a series or all of them, then
// picks its windows greedily from a heap, and so sorts no more than it takes or passes over.
#include "core/series/discovery.h"

#include "core/exec/loops.h"
#include "core/exec/sort.h"
#include "core/series/match.h"
#include "core/series/profile.h"

namespace pgp::series {
namespace {

// Hands out entries by distance, and the earlier among equals. The entries are reordered.
template <class Before>
class EntryHeap {
 public:
  EntryHeap(Call& call, std::span<ProfileEntry> entries) : call_(call), entries_(entries) {
    std::make_heap(entries.begin(), entries.end(), comes_later());
  }

  // Passes over those without a nearest. Null when none is left.
  const ProfileEntry* pop() {
    while (!entries_.empty()) {
      std::pop_heap(entries_.begin(), entries_.end(), comes_later());
      const ProfileEntry& entry = entries_.back();
      entries_ = entries_.first(entries_.size() - 1);
      if (!std::isinf(entry.distance)) return &entry;
    }
    return nullptr;
  }

 private:
  auto comes_later() {
    return [this](const ProfileEntry& a, const ProfileEntry& b) {
      if (++comparisons_ % 65536 == 0) call_.check();
      return a.distance != b.distance ? Before()(b.distance, a.distance) : b.position < a.position;
    };
  }

  Call& call_;
  std::span<ProfileEntry> entries_;
  unsigned comparisons_ = 0;
};

// The windows that compete for k places.
struct Group {
  std::span<ProfileEntry> entries;
  Position begin;
  Position end;
  Buffer<Finding>& found;
};

// A window that cannot hold a run of filled points has no use for it.
Clock useful_clock(const DiscoveryOptions& options) {
  return {options.clock.step, std::min(options.clock.max_fill, options.length - 2)};
}

class Discovery {
 public:
  Discovery(Call& call, Processors<Processor>& processors, const SeriesSet& set,
            const DiscoveryOptions& options)
      : call_(call),
        options_(options),
        clocked_(call, set, useful_clock(options)),
        entries_(profile_of(call, processors, clocked_.values, nullptr,
                            {options.length, options.scale, options.length - 1, options.per_series},
                            clocked_.is_filled)),
        is_covered_(filled_buffer(call, clocked_.values.size(), false)) {}

  const SeriesValues& values() const { return clocked_.values; }

  // Calls pick(group) for each group with windows, on threads if there are several.
  template <class Pick>
  Findings pick_all(const Pick& pick) {
    call_.begin_phase("picking windows");
    const Buffer<size_t> begins = first_entries();
    Findings findings{{}, shortfall(begins)};
    if (findings.shortfall.series_with_nearest == 0) return findings;
    if (!options_.per_series || values().series_count() == 1) {
      pick(Group{entries_, 0, static_cast<Position>(values().size()), findings.rows});
      return findings;
    }
    Vector<Buffer<Finding>> found(call_.threads());
    values().for_each_series(call_, [&](Code series, unsigned thread) {
      const auto own =
          std::span(entries_).subspan(begins[series], begins[series + 1] - begins[series]);
      if (!own.empty())
        pick(Group{own, values().begin(series), values().end(series), found[thread]});
    });
    findings.rows = join_buffers(call_, found);
    // One thread has found all rows of a series, in their order.
    radix_sort(call_, findings.rows, std::bit_width(values().series_count()),
               [&](const Finding& row) { return row.series; });
    return findings;
  }

  // Whether a window without a NaN may still be returned.
  bool is_free(Position position) const {
    return !is_covered_[position] && !ends_filled(clocked_.is_filled, position, options_.length);
  }

  // Returns the window, and rules out all that overlap it.
  void take(const Group& group, uint64_t rank, const ProfileEntry& entry) {
    call_.check();
    const auto [begin, end] = values().exclusion_zone(entry.position, options_.length - 1);
    std::fill(is_covered_.begin() + begin, is_covered_.begin() + end, true);
    const Buffer<Position>& sources = clocked_.sources;
    group.found.push_back({values().series_of(entry.position), static_cast<uint32_t>(rank),
                           sources[entry.position], sources[entry.position + options_.length - 1],
                           sources[entry.nearest], entry.distance});
  }

 private:
  // Of each series, and then the end.
  Buffer<size_t> first_entries() const {
    Buffer<size_t> begins(1, 0);
    for (Code series = 0; series < values().series_count(); ++series) {
      call_.check();
      begins.push_back(gallop(begins.back(), entries_.size(), [&](size_t i) {
        return entries_[i].position >= values().end(series);
      }));
    }
    return begins;
  }

  Shortfall shortfall(std::span<const size_t> begins) const {
    Shortfall counts{clocked_.longest_stretch};
    for (size_t next = 1; next < begins.size(); ++next) {
      call_.check();
      if (begins[next] == begins[next - 1]) continue;
      ++counts.series_with_windows;
      // If any window of a series has a nearest, then so has its first.
      if (!std::isinf(entries_[begins[next - 1]].distance)) ++counts.series_with_nearest;
    }
    return counts;
  }

  Call& call_;
  const DiscoveryOptions& options_;
  ClockedSeries clocked_;
  Buffer<ProfileEntry> entries_;
  Buffer<bool> is_covered_;  // by position
};

// Finds the windows of a motif, with the kernel of match_series.
class MotifScan {
 public:
  MotifScan(Call& call, const Discovery& discovery, BoundWindows bound_windows,
            const DiscoveryOptions& options)
      : call_(call),
        discovery_(discovery),
        bound_windows_(bound_windows),
        length_(options.length),
        scale_(options.scale) {
    if (scale_ == Scale::kZscore)
      zscores_ = std::make_unique<Zscores>(call, discovery.values().all_values(), length_);
  }

  // The group's free windows within `radius` of the one at `centre`, in any order.
  Buffer<Match> around(const Group& group, Position centre, double radius) const {
    const SeriesValues& set = discovery_.values();
    Buffer<double> shape;
    for (size_t channel = 0; channel < set.channels(); ++channel)
      shape.append(set.values(channel).subspan(centre, length_));
    const Pattern pattern(call_, shape, set.channels(), scale_, 0);
    const ScanView view = ScanView::of(set, pattern, zscores_.get());
    const double cutoff = cutoff_of(radius, shape.size(), scale_);
    const size_t positions = group.end - group.begin - length_ + 1;
    const size_t grain = std::clamp<size_t>((size_t{1} << 24) / shape.size(), 32, 16 * kScanTile);
    Vector<Buffer<Match>> matches(ceil_div(positions, grain));
    call_.parallel_ranges(positions, grain, [&](size_t begin, size_t end, unsigned) {
      Buffer<Hit> hits;
      bound_windows_(call_, view, group.begin + begin, group.begin + end, cutoff, hits);
      for (const Hit& hit : hits) {
        const double distance = distance_of(hit.square, shape.size(), scale_);
        if (distance <= radius && discovery_.is_free(hit.position)) {
          matches[begin / grain].push_back({distance, hit.position});
        }
      }
    });
    return join_buffers(call_, matches);
  }

 private:
  Call& call_;
  const Discovery& discovery_;
  BoundWindows bound_windows_;
  size_t length_;
  Scale scale_;
  std::unique_ptr<Zscores> zscores_;  // null if the windows are left as they are
};

}  // namespace

Findings find_anomalies(Call& call, Processors<Processor>& processors, const SeriesSet& set,
                        const DiscoveryOptions& options) {
  Discovery discovery(call, processors, set, options);
  return discovery.pick_all([&](const Group& group) {
    EntryHeap<std::greater<>> farthest(call, group.entries);
    for (uint64_t taken = 0; taken < options.k;) {
      const ProfileEntry* entry = farthest.pop();
      if (entry == nullptr) break;
      if (discovery.is_free(entry->position)) discovery.take(group, ++taken, *entry);
    }
  });
}

Findings find_motifs(Call& call, Processors<Processor>& processors, BoundWindows bound_windows,
                     const SeriesSet& set, const DiscoveryOptions& options,
                     std::optional<double> radius) {
  Discovery discovery(call, processors, set, options);
  const MotifScan scan(call, discovery, bound_windows, options);
  return discovery.pick_all([&](const Group& group) {
    EntryHeap<std::less<>> nearest(call, group.entries);
    for (uint64_t motif = 0; motif < options.k;) {
      const ProfileEntry* first = nearest.pop();
      if (first == nullptr) break;
      if (!discovery.is_free(first->position) || !discovery.is_free(first->nearest)) continue;
      discovery.take(group, ++motif, {first->position, first->position, 0});
      const double within = radius.value_or(2 * first->distance);
      if (within < 0) continue;
      Buffer<Match> matches = scan.around(group, first->position, within);
      sort_any(call, std::span(matches));
      for_each_chunk(call, std::span(matches), [&](std::span<Match> chunk) {
        for (const auto [distance, position] : chunk) {
          if (discovery.is_free(position))
            discovery.take(group, motif, {position, first->position, distance});
        }
      });
    }
  });
}

}  // namespace pgp::series
