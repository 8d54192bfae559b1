#include "cuda/series/scanner.h"

#include "core/base/text.h"
#include "core/series/costs.h"
#include "cuda/runtime/lease.h"

namespace pgp::gpu::series {

struct Scanner::ValuesCopy : GpuCopy {
  ValuesCopy(Call& call, std::span<const double> from) : GpuCopy(call), values(call, from) {}
  size_t bytes(Place place) const override { return place == Place::kGpu ? values.bytes() : 0; }

  DeviceBuffer<double> values;
};

struct Scanner::ZscoresCopy : GpuCopy {
  ZscoresCopy(Call& call, const Zscores& from, size_t begin, size_t end)
      : GpuCopy(call),
        factors(call, std::span(&from.factors[begin], end - begin)),
        shifts(call, std::span(&from.shifts[begin], end - begin)) {}
  size_t bytes(Place place) const override {
    return place == Place::kGpu ? factors.bytes() + shifts.bytes() : 0;
  }

  DeviceBuffer<double> factors;
  DeviceBuffer<double> shifts;
};

bool Scanner::can_take(Call& call, const Scan& scan) {
  const Pattern& pattern = scan.pattern;
  // A tile for each multiprocessor takes no longer than one tile, and so do four warped windows.
  const double multiprocessors = device_of(call).multiprocessors();
  const double seconds =
      std::max(bounding_seconds(call.gpu_profile(), pattern, multiprocessors * kScanTile),
               warping_seconds(call.gpu_profile(), pattern, multiprocessors * 4));
  const size_t least_bytes = kScanTile * (scan.bytes_per_position() + sizeof(Hit)) +
                             pattern.length() * 2 * sizeof(PatternPoint);
  return pattern.band <= kWidestBand && seconds <= 2 * Pacer::kLongestLaunch &&
         least_bytes <= call.room_for(workspace::kGpuSeriesSlice);
}

Scanner::Scanner(Call& call, const Scan& scan) : call_(call), scan_(scan), count_(call, 1) {
  Buffer<PatternPoint> points{std::span<const PatternPoint>(scan.pattern.points)};
  points.append(scan.pattern.extremes_first);
  pattern_ = {call, std::span<const PatternPoint>(points)};

  DerivedStore& derived = scan.set.derived();
  const size_t bytes = scan.set.values().size() * scan.bytes_per_position();
  const std::string length = concat(scan.pattern.length());
  const bool is_resident =
      derived.find<ValuesCopy>() && (!scan.zscores || derived.find<ZscoresCopy>(length));
  slice_positions_ = scan.positions();
  if (bytes > call.slice_bytes(SIZE_MAX) ||
      (!is_resident && bytes > call.room_for(workspace::kResidentCopy))) {
    const size_t slice_bytes =
        std::min(call.slice_bytes(SIZE_MAX), call.room_for(workspace::kGpuSeriesSlice));
    slice_positions_ = std::max(kScanTile, slice_bytes / scan.bytes_per_position());
    return;
  }
  slice_begin_ = 0;
  values_ = find_or_upload<ValuesCopy>(
      call, derived, {}, [&] { return std::make_shared<ValuesCopy>(call, scan.set.values()); });
  if (!scan.zscores) return;
  zscores_ = find_or_upload<ZscoresCopy>(call, derived, length, [&] {
    return std::make_shared<ZscoresCopy>(call, *scan.zscores, 0, scan.positions());
  });
}

void Scanner::bring_slice(size_t begin, size_t end) {
  if (std::exchange(slice_begin_, begin) == begin) return;
  values_.reset();
  zscores_.reset();
  values_ = std::make_shared<ValuesCopy>(
      call_, scan_.set.values().subspan(begin, end - begin + scan_.pattern.length() - 1));
  if (scan_.zscores) zscores_ = std::make_shared<ZscoresCopy>(call_, *scan_.zscores, begin, end);
}

Buffer<Hit> Scanner::scan(const Round& round) {
  bring_slice(round.begin, round.end);
  const Pattern& pattern = scan_.pattern;
  const ScanView view{values_->values.data(),
                      zscores_ ? zscores_->factors.data() : nullptr,
                      zscores_ ? zscores_->shifts.data() : nullptr,
                      pattern_.data(),
                      pattern_.data() + pattern.length(),
                      static_cast<uint32_t>(round.end - round.begin),
                      static_cast<uint32_t>(pattern.length()),
                      static_cast<uint32_t>(pattern.band)};
  if (hits_.size() == 0) {
    const double in_time =
        Pacer::kLongestLaunch / bounding_seconds(call_.gpu_profile(), pattern, kScanTile);
    const size_t tiles =
        std::min({static_cast<size_t>(in_time), ceil_div(slice_positions_, kScanTile),
                  call_.room_for(workspace::kGpuSeriesHits) / (kScanTile * sizeof(Hit))});
    hits_ = {call_, std::max<size_t>(tiles, 1) * kScanTile};
  }

  Buffer<Hit> hits;
  Pacer pacer(call_);
  for (Round part = round; part.first_tile < round.end_tile; part.first_tile = part.end_tile) {
    part.end_tile = std::min(round.end_tile, part.first_tile + hits_.size() / kScanTile);
    count_.zero();
    bound_windows(call_, view, part, hits_.data(), count_.data());
    uint32_t count = 0;
    count_.download(call_, {&count, 1});
    if (count == 0) continue;
    if (pattern.band > 0) {
      const double each = warping_seconds(call_.gpu_profile(), pattern, 1);
      pacer.in_launches(count, each, 1, [&](size_t begin, size_t end) {
        warp_windows(call_, view, round.cutoff, hits_.data() + begin, end - begin);
      });
    }
    hits_.download(call_, {hits.extend(count), count});
  }
  return hits;
}

}  // namespace pgp::gpu::series
