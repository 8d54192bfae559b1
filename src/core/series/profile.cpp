#include "core/series/profile.h"

#include "core/series/series_processor.h"

namespace pgp::series {
namespace {

constexpr size_t kGrain = 1 << 14;

class Profiler {
 public:
  Profiler(Call& call, const SeriesSet& set, const SeriesSet* other, const ProfileOptions& options)
      : call_(call), set_(set), options_(options), rows_(call, set, options.length, options.scale) {
    if (other != nullptr) other_.emplace(call, *other, options.length, options.scale);
  }

  // Finds the nearest for each of rows_.positions(), among columns().positions().
  Buffer<Nearest> join(Processors<Processor>& processors) const {
    Join join{rows_, columns(), options_.length, options_.scale, {}, 0};
    if (rows_.size() == 0 || columns().size() == 0) return {};
    Buffer<int32_t> first_allowed;
    if (join.is_symmetric()) {
      first_allowed.resize(rows_.size());
      join.first_diagonal = find_first_allowed(first_allowed);
      join.first_allowed = first_allowed;
      if (join.first_diagonal == rows_.size()) return {};
    }
    std::optional<Buffer<Nearest>> nearest =
        processors.pick(cost_of(call_, join)).find_nearest(join);
    if (!nearest) nearest = processors.cpu().find_nearest(join);
    call_.add_slices(1);
    return std::move(*nearest);
  }

  // Brings in the constant windows. As all zeros, they are 0 from each other and the root of the
  // length from any other window. `nearest` is empty if no row has one.
  Buffer<ProfileEntry> entries(std::span<const Nearest> nearest) const {
    const std::span<const Position> varied = rows_.positions();
    const std::span<const Position> constant = rows_.constant_positions();
    const auto length = static_cast<double>(options_.length);
    Buffer<ProfileEntry> entries(varied.size() + constant.size());
    const auto count_before = [](std::span<const Position> positions, Position position) {
      return std::ranges::lower_bound(positions, position) - positions.begin();
    };
    call_.parallel_ranges(varied.size(), kGrain, [&](size_t begin, size_t end, unsigned) {
      for (size_t i = begin; i < end; ++i) {
        ProfileEntry entry{varied[i], 0, HUGE_VAL};
        if (!nearest.empty() && nearest[i].column != kNoCode) {
          offer(entry, columns().positions()[nearest[i].column],
                nearest[i].square * (options_.scale == Scale::kZscore ? length : 1));
        }
        offer_first(entry, columns().constant_positions(), length);
        entries[i + count_before(constant, entry.position)] = entry;
      }
    });
    call_.parallel_ranges(constant.size(), kGrain, [&](size_t begin, size_t end, unsigned) {
      for (size_t i = begin; i < end; ++i) {
        ProfileEntry entry{constant[i], 0, HUGE_VAL};
        offer_first(entry, columns().constant_positions(), 0);
        offer_first(entry, columns().positions(), length);
        entries[i + count_before(varied, entry.position)] = entry;
      }
    });
    return entries;
  }

 private:
  const Windows& columns() const { return other_ ? *other_ : rows_; }

  // Returns the first diagonal that has an allowed pair, or the number of rows if none has.
  size_t find_first_allowed(std::span<int32_t> first_allowed) const {
    const std::span<const Position> positions = rows_.positions();
    size_t first_diagonal = positions.size();
    size_t column = 0;
    for (size_t row = 0; row < positions.size(); ++row) {
      if (row % kGrain == 0) call_.check();
      const Position end = set_.exclusion_zone(positions[row], options_.exclusion).end;
      while (column < positions.size() && positions[column] < end) ++column;
      first_allowed[row] = static_cast<int32_t>(column);
      if (column < positions.size()) first_diagonal = std::min(first_diagonal, column - row);
    }
    return first_diagonal;
  }

  void offer(ProfileEntry& entry, Position position, double square) const {
    const double distance = distance_of(square, options_.length, options_.scale);
    if (std::pair(distance, position) < std::pair(entry.distance, entry.nearest)) {
      entry = {entry.position, position, distance};
    }
  }

  // Offers the first that is allowed of some windows that are all equally far.
  void offer_first(ProfileEntry& entry, std::span<const Position> positions, double square) const {
    auto first = positions.begin();
    if (!other_ && !positions.empty()) {
      const auto [begin, end] = set_.exclusion_zone(entry.position, options_.exclusion);
      if (*first >= begin) first = std::ranges::lower_bound(positions, end);
    }
    if (first != positions.end()) offer(entry, *first, square);
  }

  Call& call_;
  const SeriesSet& set_;
  ProfileOptions options_;
  Windows rows_;
  std::optional<Windows> other_;
};

}  // namespace

Buffer<ProfileEntry> profile_of(Call& call, Processors<Processor>& processors, const SeriesSet& set,
                                const SeriesSet* other, const ProfileOptions& options) {
  if (options.length > set.longest()) return {};
  const Profiler profiler(call, set, other, options);
  return profiler.entries(profiler.join(processors));
}

}  // namespace pgp::series
