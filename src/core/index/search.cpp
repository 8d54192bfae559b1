#include "core/index/search.h"

#include "core/exec/sort.h"

namespace pgp::index {
namespace {

Cost estimate_cost(const Call& call, const IndexCopy& copy, size_t queries) {
  // The bandwidths are those of one core with AVX-512, and of all cores together.
  constexpr double kCoreBandwidth = 1e10;
  constexpr double kHostBandwidth = 1e11;
  constexpr double kCoreSecondsPerColumn = 2e-11;
  const auto bytes = static_cast<double>(copy.panels() * copy.layout().bytes());
  const double columns = bytes * static_cast<double>(queries) * weight_of(copy.quantizer().form());
  const GpuProfile& gpu = call.gpu_profile();
  return {
      std::max(bytes / std::min(kCoreBandwidth * call.threads(), kHostBandwidth),
               columns * kCoreSecondsPerColumn / call.threads()),
      25 * gpu.launch_seconds + 2 * bytes / gpu.memory_bandwidth + 2 * columns / gpu.scalar_rate,
      copy.derived().bytes(Location::kGpu) > 0 ? 0 : gpu.upload_seconds(bytes)};
}

Candidates candidates_of(Call& call, const IndexCopy& copy, const EncodedQuery& encoded,
                         Shortlist& list) {
  Candidates candidates{Buffer<Candidate>(list.rows.size()), std::nullopt};
  if (list.cutoff) candidates.frontier = encoded.least_distance(*list.cutoff);
  parallel_sort(call, std::span<Scored>(list.rows));
  call.parallel_ranges(list.rows.size(), 16384, [&](size_t begin, size_t end, unsigned) {
    // The addresses lie anywhere, and their loads overlap only in a loop of their own.
    for (size_t i = begin; i < end; ++i) {
      const IndexCopy::RowAddress& address = copy.address(list.rows[i].slot);
      candidates.rows[i] = {0, address.handle, address.page};
    }
    for (size_t i = begin; i < end; ++i) {
      candidates.rows[i].least_distance = encoded.least_distance(list.rows[i].score);
    }
  });
  return candidates;
}

}  // namespace

std::vector<Candidates> find_candidates(Call& call, Processors<Processor>& processors,
                                        const IndexCopy& copy,
                                        std::span<const Query* const> queries) {
  call.begin_phase("searching");
  call.note_kernel("index");
  // Starting the GPU takes long, and no change of the copy should wait for it.
  const Cost cost = [&] {
    const auto lock = copy.read(call);
    return estimate_cost(call, copy, queries.size());
  }();
  Processor& processor = processors.pick(cost);

  const auto lock = copy.read(call);
  Shortlists lists = processor.pass(copy, queries);
  std::vector<const Query*> declined;
  for (size_t i = 0; i < lists.size(); ++i) {
    if (!lists[i]) declined.push_back(queries[i]);
  }
  if (!declined.empty()) {
    call.note_kernel("recheck on the CPU");
    Shortlists more = processors.cpu().pass(copy, declined);
    auto next = more.begin();
    for (std::optional<Shortlist>& list : lists) {
      if (!list) list = std::move(*next++);
    }
  }
  std::vector<Candidates> all;
  for (size_t i = 0; i < lists.size(); ++i) {
    std::optional<Shortlist>& list = lists[i];
    if (!list) throw std::logic_error("the CPU declined a search of an index");
    all.push_back(candidates_of(call, copy, queries[i]->encoded, *list));
  }
  return all;
}

}  // namespace pgp::index
