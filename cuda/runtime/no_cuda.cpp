// What a build without nvcc has of the GPU: a runtime that never starts.
#include "core/clusters/screening.h"
#include "core/episodes/counter.h"
#include "core/index/search.h"
#include "core/itemsets/itemset_processor.h"
#include "core/match/search.h"
#include "core/series/series_processor.h"
#include "cuda/families.h"
#include "cuda/runtime/runtime.h"

namespace pgp::gpu {
namespace {

[[noreturn]] void throw_no_cuda() {
  throw Error(ErrorCode::kNoGpu, "no usable GPU",
              "Set pg_patterns.device to auto or cpu, or rebuild with nvcc on the PATH.",
              "pg_patterns was built without CUDA.");
}

}  // namespace

Runtime::Status Runtime::status() const { return {State::kUnusable}; }
void Runtime::begin_start(int /*ordinal*/) {}
void Runtime::start(Call& /*call*/, int /*ordinal*/) { throw_no_cuda(); }
void Runtime::stop() noexcept {}
void Runtime::trim_if_idle(const MemoryBudget& /*budget*/) noexcept {}
std::vector<DeviceInfo> Runtime::list_devices(Call& /*call*/) { return {}; }

std::unique_ptr<match::Processor> make_match_processor(Call& /*call*/, match::Kernel /*kernel*/) {
  throw_no_cuda();
}
std::unique_ptr<index::Processor> make_index_processor(Call& /*call*/) { throw_no_cuda(); }
std::unique_ptr<itemsets::Processor> make_itemset_processor(Call& /*call*/,
                                                            ItemsetKernel /*kernel*/) {
  throw_no_cuda();
}
std::unique_ptr<episodes::Processor> make_episode_processor(Call& /*call*/,
                                                            const EpisodeTuning& /*tuning*/) {
  throw_no_cuda();
}
std::unique_ptr<clusters::Processor> make_cluster_processor(Call& /*call*/) { throw_no_cuda(); }
std::unique_ptr<series::Processor> make_series_processor(Call& /*call*/) { throw_no_cuda(); }

}  // namespace pgp::gpu
