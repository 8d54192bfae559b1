#include "cuda/series/processor.h"

#include "core/series/costs.h"
#include "cuda/runtime/lease.h"
#include "cuda/series/scanner.h"

namespace pgp::gpu::series {
namespace {

class SeriesProcessor : public Processor {
 public:
  explicit SeriesProcessor(Call& call) : call_(call) {}

  Place place() const override { return Place::kGpu; }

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
    if (bytes + bytes / 8 + 64 * sizeof(Walker) > call_.room_for(workspace::kGpuProfile))
      return std::nullopt;
    call_.note_kernel("warp_diagonals");

    std::vector<DeviceBuffer<std::byte>> arrays;
    const Matrix matrix = join.matrix([&](auto array) {
      return reinterpret_cast<decltype(array.data())>(
          arrays.emplace_back(call_, std::as_bytes(array)).data());
    });
    const DeviceBuffer<Key> keys(call_, rows);
    const DeviceBuffer<Nearest> measured(call_, rows);
    DeviceBuffer<WalkProgress> progress(call_, 1);
    DeviceBuffer<Walker> walkers(
        call_, std::min<size_t>({most_walkers(call_, join.scale), matrix.tiles(),
                                 call_.room_for(workspace::kGpuWalkers) / sizeof(Walker) + 1}));
    const Walk walk{matrix, keys.data(), walkers.data(), progress.data()};
    progress.zero();
    walkers.zero();
    clear_keys(call_, walk);
    for (WalkProgress reached{};;) {
      const auto pauses = reached.pauses;
      walk_tiles(call_, walk, join.scale, walkers.size());
      progress.download(call_, {&reached, 1});
      if (reached.pauses == pauses) break;
      call_.set_progress(matrix.share_before(reached.taken_tiles));
    }

    Pacer pacer(call_);
    const double sum_seconds =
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
