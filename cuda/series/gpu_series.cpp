#include <optional>

#include "cuda/runtime/device.h"
#include "cuda/runtime/device_buffer.h"
#include "cuda/series/kernels.h"

namespace pgp::gpu::series {
namespace {

// The points [begin, end) of an array that is laid out as the values of `set` are, for one channel
// right after the other.
DeviceBuffer<double> upload_points(Call& call, const SeriesValues& set, const double* array,
                                   size_t begin, size_t end) {
  const size_t count = end - begin;
  DeviceBuffer<double> copy(call, set.channels() * count);
  Lease& lease = lease_of(call);
  for (size_t channel = 0; channel < set.channels(); ++channel) {
    lease.upload(copy.data() + channel * count, array + channel * set.stride() + begin,
                 count * sizeof(double), lease.compute());
  }
  return copy;
}

struct ValuesCopy : GpuCopy {
  ValuesCopy(Call& call, const Scan& scan, size_t begin, size_t end)
      : GpuCopy(call),
        values(upload_points(call, scan.set, scan.set.all_values().data(), begin, end)) {}
  size_t gpu_bytes() const override { return values.bytes(); }

  DeviceBuffer<double> values;
};

struct ZscoresCopy : GpuCopy {
  ZscoresCopy(Call& call, const Scan& scan, size_t begin, size_t end)
      : GpuCopy(call),
        factors(upload_points(call, scan.set, scan.zscores->factors.data(), begin, end)),
        shifts(upload_points(call, scan.set, scan.zscores->shifts.data(), begin, end)) {}
  size_t gpu_bytes() const override { return factors.bytes() + shifts.bytes(); }

  DeviceBuffer<double> factors;
  DeviceBuffer<double> shifts;
};

// A scan on the GPU: where its windows lie, and the launches of one round.
class Scanner {
 public:
  // False if one window would keep a kernel too long, or the memory is too small for one tile.
  static bool can_take(Call& call, const Scan& scan) {
    const Pattern& pattern = scan.pattern;
    // A tile for each multiprocessor takes no longer than one tile, and so do four warped windows.
    const double multiprocessors = device_of(call).multiprocessors();
    const double seconds =
        std::max(bounding_seconds(call.gpu_profile(), pattern, multiprocessors * kScanTile),
                 warping_seconds(call.gpu_profile(), pattern, multiprocessors * 4));
    const size_t least_bytes = kScanTile * (scan.bytes_per_position() + sizeof(Hit)) +
                               pattern.length() * scan.bytes_per_position() +
                               2 * pattern.points.size() * sizeof(PatternPoint);
    return pattern.band <= kWidestBand && seconds <= 2 * Pacer::kLongestLaunch &&
           least_bytes <= call.available_for(workspace::kGpuSeriesSlice);
  }

  Scanner(Call& call, const Scan& scan) : call_(call), scan_(scan), count_(call, 1) {
    Buffer<PatternPoint> points{std::span<const PatternPoint>(scan.pattern.points)};
    points.append(scan.pattern.extremes_first);
    pattern_ = {call, std::span<const PatternPoint>(points)};

    DerivedStore& derived = scan.set.derived();
    const size_t bytes = scan.set.size() * scan.bytes_per_position();
    const std::string length = concat(scan.pattern.length());
    const bool is_resident =
        derived.find<ValuesCopy>() && (!scan.zscores || derived.find<ZscoresCopy>(length));
    slice_positions_ = scan.positions();
    if (bytes > call.slice_bytes(SIZE_MAX) ||
        (!is_resident && bytes > call.available_for(workspace::kResidentCopy))) {
      const size_t slice_bytes =
          std::min(call.slice_bytes(SIZE_MAX), call.available_for(workspace::kGpuSeriesSlice));
      slice_positions_ = std::max(kScanTile, slice_bytes / scan.bytes_per_position());
      return;
    }
    slice_begin_ = 0;
    values_ = find_or_upload<ValuesCopy>(call, derived, {}, [&] {
      return std::make_shared<ValuesCopy>(call, scan, 0, scan.set.size());
    });
    if (!scan.zscores) return;
    zscores_ = find_or_upload<ZscoresCopy>(call, derived, length, [&] {
      return std::make_shared<ZscoresCopy>(call, scan, 0, scan.set.size());
    });
  }

  size_t slice_positions() const { return slice_positions_; }

  Buffer<Hit> scan(const Round& round) {
    bring_slice(round.begin, round.end);
    const Pattern& pattern = scan_.pattern;
    const ScanView view{values_->values.data(),
                        zscores_ ? zscores_->factors.data() : nullptr,
                        zscores_ ? zscores_->shifts.data() : nullptr,
                        pattern_.data(),
                        pattern_.data() + pattern.points.size(),
                        static_cast<uint32_t>(round.end - round.begin),
                        static_cast<uint32_t>(pattern.length()),
                        static_cast<uint32_t>(pattern.band),
                        static_cast<uint32_t>(pattern.channels),
                        values_->values.size() / pattern.channels};
    if (hits_.size() == 0) {
      const double in_time =
          Pacer::kLongestLaunch / bounding_seconds(call_.gpu_profile(), pattern, kScanTile);
      const size_t tiles =
          std::min({static_cast<size_t>(in_time), ceil_div(slice_positions_, kScanTile),
                    call_.available_for(workspace::kGpuSeriesHits) / (kScanTile * sizeof(Hit))});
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

 private:
  void bring_slice(size_t begin, size_t end) {
    if (std::exchange(slice_begin_, begin) == begin) return;
    values_.reset();
    zscores_.reset();
    const size_t points_end = end + scan_.pattern.length() - 1;
    values_ = std::make_shared<ValuesCopy>(call_, scan_, begin, points_end);
    if (scan_.zscores) zscores_ = std::make_shared<ZscoresCopy>(call_, scan_, begin, points_end);
  }

  Call& call_;
  const Scan& scan_;
  size_t slice_positions_;
  DeviceBuffer<PatternPoint> pattern_;  // in both its orders
  std::optional<size_t> slice_begin_;
  std::shared_ptr<ValuesCopy> values_;
  std::shared_ptr<ZscoresCopy> zscores_;
  DeviceBuffer<Hit> hits_;
  DeviceBuffer<uint32_t> count_;
};

class SeriesProcessor : public Processor {
 public:
  explicit SeriesProcessor(Call& call) : call_(call) {}

  Location location() const override { return Location::kGpu; }

  std::optional<size_t> begin_scan(const Scan& scan) override {
    if (!Scanner::can_take(call_, scan)) return std::nullopt;
    call_.note_kernel(scan.pattern.band > 0 ? "warp_dtw" : "thread_sliding");
    lease_of(call_).set_priority(Priority::kShortWork);
    return scanner_.emplace(call_, scan).slice_positions();
  }

  Buffer<Hit> scan(const Round& round) override { return scanner_->scan(round); }

  std::optional<Buffer<Nearest>> find_nearest(const Join& join) override {
    const size_t rows = join.rows.size();
    const size_t bytes = join.bytes() + rows * (sizeof(Key) + sizeof(Nearest));
    const size_t channels = join.rows.channels();
    const size_t kept_covariances = channels > 1 ? channels * kTileDiagonals : 0;
    const size_t walker_bytes = sizeof(Walker) + kept_covariances * sizeof(double);
    if (!can_walk(join.length, channels) ||
        bytes + bytes / 8 + 64 * walker_bytes > call_.available_for(workspace::kGpuProfile)) {
      return std::nullopt;
    }
    call_.note_kernel("warp_diagonals");

    std::vector<DeviceBuffer<std::byte>> arrays;
    const Buffer<Matrix> matrices = join.matrices([&](auto array) {
      return reinterpret_cast<decltype(array.data())>(
          arrays.emplace_back(call_, std::as_bytes(array)).data());
    });
    const DeviceBuffer<Matrix> uploaded(call_, std::span<const Matrix>(matrices));
    const DeviceBuffer<Key> keys(call_, rows);
    const DeviceBuffer<Nearest> measured(call_, rows);
    DeviceBuffer<WalkProgress> progress(call_, 1);
    DeviceBuffer<Walker> walkers(
        call_, std::min<size_t>({most_walkers(call_, join.scale, channels), join.tiles(),
                                 call_.available_for(workspace::kGpuWalkers) / walker_bytes + 1}));
    DeviceBuffer<double> covariances(call_, walkers.size() * kept_covariances);
    const Walk walk{matrices[0], uploaded.data(), covariances.data(),
                    keys.data(), walkers.data(),  progress.data()};
    covariances.zero();
    progress.zero();
    walkers.zero();
    clear_keys(call_, walk);
    for (WalkProgress reached{};;) {
      const auto pauses = reached.pauses;
      walk_tiles(call_, walk, join.scale, walkers.size());
      progress.download(call_, {&reached, 1});
      if (reached.pauses == pauses) break;
      call_.set_progress(join.share_before(reached.taken_tiles));
    }

    Pacer pacer(call_);
    const double sum_seconds =
        static_cast<double>(channels) *
        fresh_sum_seconds(call_.gpu_profile(), static_cast<double>(join.length));
    pacer.in_launches(rows, sum_seconds, 1, [&](size_t begin, size_t end) {
      measure_nearest(call_, walk, join.scale, begin, end, measured.data());
    });
    Buffer<Nearest> nearest(rows);
    measured.download(call_, nearest);
    return nearest;
  }

 private:
  Call& call_;
  std::optional<Scanner> scanner_;
};

}  // namespace

}  // namespace pgp::gpu::series

std::unique_ptr<pgp::series::Processor> pgp::gpu::make_series_processor(Call& call) {
  return std::make_unique<series::SeriesProcessor>(call);
}
