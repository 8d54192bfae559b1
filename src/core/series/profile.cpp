// The host's part of a matrix profile: running the join, and making entries of what it finds.
#include "core/series/profile.h"

#include "core/exec/fresh_memory.h"

namespace pgp::series {
namespace {

constexpr size_t kEntryGrain = 1 << 14;

class Profiler {
 public:
  Profiler(Call& call, const SeriesValues& set, const SeriesValues* other,
           const ProfileOptions& options, std::span<const uint8_t> is_filled)
      : call_(call),
        set_(set),
        options_(options),
        rows_(call, set, options.length, options.scale, is_filled) {
    if (other != nullptr) other_.emplace(call, *other, options.length, options.scale);
  }

  // Finds the nearest for each of rows_.positions(), among columns().positions().
  Buffer<Nearest> join(Processors<Processor>& processors) const {
    if (rows_.size() == 0 || columns().size() == 0) return {};
    const auto [length, scale, exclusion, per_series] = options_;
    const Join join = other_ ? Join(rows_, *other_, length, scale)
                             : Join(call_, rows_, length, scale, set_, exclusion, per_series);
    if (join.tiles() == 0) return {};
    std::optional<Buffer<Nearest>> nearest =
        processors.pick(cost_of(call_, join)).find_nearest(join);
    if (!nearest) nearest = processors.cpu().find_nearest(join);
    call_.add_slices(1);
    return std::move(*nearest);
  }

  // Leaves out the barred windows, and brings in the constant ones. As all zeros, those are 0 from
  // each other and the root of the length from any other window. `nearest` is empty if no row has
  // one.
  Buffer<ProfileEntry> entries(std::span<const Nearest> nearest) const {
    Buffer<uint32_t> varied;  // the rows that are not barred
    varied.reserve(rows_.size());
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (row % kEntryGrain == 0) call_.check();
      if (!rows_.is_barred(row)) varied.push_back(row);
    }
    const auto position_of = [&](uint32_t row) { return rows_.positions()[row]; };
    const std::span<const Position> constant = rows_.constant_positions();
    const auto length = static_cast<double>(options_.length);
    Buffer<ProfileEntry> entries(varied.size() + constant.size());
    touch_on_threads(call_, std::span(entries));
    call_.parallel_ranges(varied.size(), kEntryGrain, [&](size_t begin, size_t end, unsigned) {
      for (size_t i = begin; i < end; ++i) {
        const uint32_t row = varied[i];
        ProfileEntry entry{position_of(row), 0, HUGE_VAL};
        if (!nearest.empty() && nearest[row].column != kNoCode) {
          offer(entry, columns().positions()[nearest[row].column],
                nearest[row].square * (options_.scale == Scale::kZscore ? length : 1));
        }
        offer_first(entry, columns().constant_positions(), std::identity(), length);
        entries[i + (std::ranges::lower_bound(constant, entry.position) - constant.begin())] =
            entry;
      }
    });
    call_.parallel_ranges(constant.size(), kEntryGrain, [&](size_t begin, size_t end, unsigned) {
      for (size_t i = begin; i < end; ++i) {
        ProfileEntry entry{constant[i], 0, HUGE_VAL};
        offer_first(entry, columns().constant_positions(), std::identity(), 0);
        if (other_) {
          offer_first(entry, other_->positions(), std::identity(), length);
        } else {
          offer_first(entry, varied, position_of, length);
        }
        entries[i + (std::ranges::lower_bound(varied, entry.position, {}, position_of) -
                     varied.begin())] = entry;
      }
    });
    return entries;
  }

 private:
  const Windows& columns() const { return other_ ? *other_ : rows_; }

  void offer(ProfileEntry& entry, Position position, double square) const {
    const double distance = distance_of(square, options_.length * set_.channels(), options_.scale);
    if (std::pair(distance, position) < std::pair(entry.distance, entry.nearest)) {
      entry = {entry.position, position, distance};
    }
  }

  // Offers the first that is allowed of some windows that are all equally far.
  template <class PositionOf>
  void offer_first(ProfileEntry& entry, std::span<const uint32_t> windows,
                   const PositionOf& position_of, double square) const {
    if (windows.empty()) return;
    if (other_) return offer(entry, position_of(windows[0]), square);
    const auto first_from = [&](Position position) {
      const auto found = std::ranges::lower_bound(windows, position, {}, position_of);
      return found != windows.end() ? position_of(*found) : UINT32_MAX;
    };
    const SeriesValues::Zone overlapping = set_.exclusion_zone(entry.position, options_.exclusion);
    const SeriesValues::Zone searched = options_.per_series
                                            ? set_.exclusion_zone(entry.position, SIZE_MAX)
                                            : SeriesValues::Zone{0, UINT32_MAX};
    Position first = first_from(searched.begin);
    if (first >= overlapping.begin) first = first_from(overlapping.end);
    if (first < searched.end) offer(entry, first, square);
  }

  Call& call_;
  const SeriesValues& set_;
  ProfileOptions options_;
  Windows rows_;
  std::optional<Windows> other_;
};

}  // namespace

Buffer<ProfileEntry> profile_of(Call& call, Processors<Processor>& processors,
                                const SeriesValues& set, const SeriesValues* other,
                                const ProfileOptions& options, std::span<const uint8_t> is_filled) {
  if (options.length > set.longest()) return {};
  const Profiler profiler(call, set, other, options, is_filled);
  return profiler.entries(profiler.join(processors));
}

}  // namespace pgp::series
