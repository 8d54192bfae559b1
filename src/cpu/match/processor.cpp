#include "cpu/match/processor.h"

#include "core/match/quantizer.h"
#include "cpu/match/scan.h"
#include "cpu/match/tiled.h"

namespace pgp::cpu {
namespace {

using match::Kernel;
using match::RowNumber;

class MatchPass : public match::Pass {
 public:
  MatchPass(Call& call, Buffer<RowNumber> queries, Kernel kernel)
      : call_(call), queries_(std::move(queries)), kernel_(kernel) {}

  Buffer<RowNumber> finish(match::Ranking& ranking) override {
    (kernel_ == Kernel::kScan ? matching::scan : matching::compare_tiles)(call_, queries_, ranking);
    return {};
  }

 private:
  Call& call_;
  Buffer<RowNumber> queries_;
  Kernel kernel_;
};

class MatchProcessor : public match::Processor {
 public:
  MatchProcessor(Call& call, Kernel wanted) : call_(call), wanted_(wanted) {}

  Kernel choose_kernel(const match::Problem& problem) const override {
    const bool is_forced =
        wanted_ == Kernel::kTiled || (wanted_ == Kernel::kScan && problem.space.can_scan());
    return is_forced ? wanted_ : match::choose_cpu_kernel(problem);
  }

  size_t batch_size(const match::Problem& problem, const match::Attempt& attempt) override {
    const size_t width =
        match::QuantizerPlan::width_of(problem.space, problem.table, match::Arithmetic::kDirect);
    const size_t room = call_.room_for(workspace::kQueryBatch);
    // Each batch quantizes the whole table again, which many queries must pay for.
    if (attempt.kernel == Kernel::kTiled) return room / (4 * width + 128) + 1;
    return std::clamp<size_t>(std::min(room, kMiB) / (16 * width + 128), 1, 64);
  }

  std::unique_ptr<match::Pass> start(const match::Problem& /*problem*/, Buffer<RowNumber> queries,
                                     const match::Attempt& attempt) override {
    return std::make_unique<MatchPass>(call_, std::move(queries), attempt.kernel);
  }

 private:
  Call& call_;
  Kernel wanted_;
};

}  // namespace

std::unique_ptr<match::Processor> make_match_processor(Call& call, Kernel kernel) {
  return std::make_unique<MatchProcessor>(call, kernel);
}

}  // namespace pgp::cpu
