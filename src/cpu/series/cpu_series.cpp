#include "core/exec/loops.h"
#include "core/series/series_processor.h"
#include "cpu/families.h"
#include "cpu/series/kernels.h"

namespace pgp::cpu::series {
namespace {

class SeriesProcessor : public Processor {
 public:
  explicit SeriesProcessor(Call& call) : call_(call) {}

  Location location() const override { return Location::kHost; }

  std::optional<size_t> begin_scan(const Scan& scan) override {
    call_.note_kernel(scan.pattern.band > 0 ? "dtw" : "sliding");
    scan_ = &scan;
    return scan.positions();
  }

  Buffer<Hit> scan(const Round& round) override {
    const Scan& scan = *scan_;
    const Pattern& pattern = scan.pattern;
    const ScanView view{scan.set.values().data(),
                        scan.zscores ? scan.zscores->factors.data() : nullptr,
                        scan.zscores ? scan.zscores->shifts.data() : nullptr,
                        pattern.points.data(),
                        pattern.extremes_first.data(),
                        static_cast<uint32_t>(scan.positions()),
                        static_cast<uint32_t>(pattern.length()),
                        static_cast<uint32_t>(pattern.band)};
    Vector<Buffer<Hit>> found(call_.threads());
    call_.parallel_for(round.end_tile - round.first_tile, [&](size_t task, unsigned thread) {
      const size_t begin = round.order[round.first_tile + task] * kScanTile;
      bound_windows(call_, view, begin, std::min(begin + kScanTile, round.end), round.cutoff,
                    found[thread]);
    });
    Buffer<Hit> hits;
    for (Buffer<Hit>& own : found) {
      append_in_chunks(call_, hits, std::span<const Hit>(own));
      own = {};
    }
    if (pattern.band == 0) return hits;

    constexpr size_t kWarpedAtOnce = 16;
    Vector<Buffer<double>> scratch(call_.threads());
    call_.parallel_ranges(
        hits.size(), kWarpedAtOnce, [&](size_t begin, size_t end, unsigned thread) {
          warp_windows(call_, view, round.cutoff, {&hits[begin], end - begin}, scratch[thread]);
        });
    return hits;
  }

  std::optional<Buffer<Nearest>> find_nearest(const Join& join) override {
    call_.note_kernel("diagonals");
    const Matrix matrix = join.matrix([](auto array) { return array.data(); });
    Buffer<Key> keys = filled_buffer(call_, join.rows.size(), kNoKey);
    call_.parallel_for(matrix.tiles(), [&](size_t number, unsigned /*thread*/) {
      const Tile tile = matrix.tile(number);
      if (tile.first_row >= tile.end_row) return;
      walk_tile(call_, matrix, join.scale, tile, keys.data());
      call_.set_progress(matrix.share_before(number));
    });

    Buffer<Nearest> nearest(keys.size());
    const size_t grain = ceil_div(1 << 18, join.length);
    call_.parallel_ranges(keys.size(), grain, [&](size_t begin, size_t end, unsigned /*thread*/) {
      for (size_t row = begin; row < end; ++row) {
        const auto column = static_cast<uint32_t>(keys[row]);
        nearest[row] = {column == kNoCode ? 0 : measure_pair(matrix, join.scale, row, column),
                        column};
      }
    });
    return nearest;
  }

 private:
  Call& call_;
  const Scan* scan_ = nullptr;
};

}  // namespace

}  // namespace pgp::cpu::series

std::unique_ptr<pgp::series::Processor> pgp::cpu::make_series_processor(Call& call) {
  return std::make_unique<series::SeriesProcessor>(call);
}
