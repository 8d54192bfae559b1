#include "core/match/quantizer.h"
#include "core/match/search.h"
#include "cpu/families.h"
#include "cpu/match/kernels.h"

namespace pgp::cpu::match {
namespace {

class MatchPass : public Pass {
 public:
  MatchPass(Call& call, Buffer<RowNumber> queries, Kernel kernel)
      : call_(call), queries_(std::move(queries)), kernel_(kernel) {}

  Buffer<RowNumber> finish(Ranking& ranking) override {
    const auto compare = ranking.problem().table.is_packed ? compare_bit_tiles : compare_tiles;
    (kernel_ == Kernel::kScan ? scan : compare)(call_, queries_, ranking);
    return {};
  }

 private:
  Call& call_;
  Buffer<RowNumber> queries_;
  Kernel kernel_;
};

class MatchProcessor : public Processor {
 public:
  MatchProcessor(Call& call, Kernel wanted) : call_(call), wanted_(wanted) {}

  Location location() const override { return Location::kHost; }

  Kernel choose_kernel(const Problem& problem) const override {
    const bool can_scan = problem.space.can_scan() || problem.table.is_packed;
    const bool is_forced = wanted_ == Kernel::kTiled || (wanted_ == Kernel::kScan && can_scan);
    return is_forced ? wanted_ : choose_cpu_kernel(problem);
  }

  size_t batch_size(const Problem& problem, const PassPlan& plan) override {
    const Rows& table = problem.table;
    const size_t width = table.is_packed
                             ? table.value_bytes() / 4
                             : QuantizerPlan::width_of(problem.space, table, Arithmetic::kDirect);
    const size_t available = call_.available_for(workspace::kQueryBatch);
    // Each batch quantizes the whole table again, which many queries must pay for.
    if (plan.kernel == Kernel::kTiled) return available / (4 * width + 128) + 1;
    // A batch reads the rows once. Its queries should stay in the cache, unless they are few.
    const size_t query_bytes = 16 * width + 128;
    return std::clamp<size_t>(available / query_bytes, 1,
                              std::clamp<size_t>(kMiB / query_bytes, 32, 64));
  }

  std::unique_ptr<Pass> start(const Problem& /*problem*/, Buffer<RowNumber> queries,
                              const PassPlan& plan) override {
    return std::make_unique<MatchPass>(call_, std::move(queries), plan.kernel);
  }

 private:
  Call& call_;
  Kernel wanted_;
};

}  // namespace

}  // namespace pgp::cpu::match

std::unique_ptr<pgp::match::Processor> pgp::cpu::make_match_processor(Call& call,
                                                                      match::Kernel kernel) {
  return std::make_unique<match::MatchProcessor>(call, kernel);
}
