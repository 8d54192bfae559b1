#include "pg/base/settings.h"

#include <algorithm>
#include <climits>

#include "core/base/faults.h"
#include "core/exec/machine.h"
#include "pg/base/api.h"

extern "C" {
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/guc_tables.h"
}

namespace pgp::pg {
namespace {

using engine::DeviceSetting;

constexpr int kLeastSliceKb = 64;
constexpr int kGibInKb = 1024 * 1024;

enum class EngineSetting { kShared, kLocal };

int engine_setting = 0;
int engine_memory_kb = 0;
int engine_gpu_memory_kb = 0;
int device = 0;
int cuda_device = 0;
int threads = 0;
int memory_limit_kb = 0;
int gpu_memory_limit_kb = 0;
int cache_size_kb = kGibInKb;
int max_results = 10'000'000;
int max_proposals = 0;
int slice_size_kb = 0;
int match_kernel = 0;
int itemset_kernel = 0;
int episode_kernel = 0;
int episode_block_size = 0;
bool progress = false;
int fault = 0;
int fault_at = 1;

template <class Enum>
constexpr config_enum_entry choice(const char* name, Enum value) {
  return {name, static_cast<int>(value), false};
}

constexpr config_enum_entry kEngines[] = {
    choice("shared", EngineSetting::kShared), choice("local", EngineSetting::kLocal), {}};

constexpr config_enum_entry kDevices[] = {choice("auto", DeviceSetting::kAuto),
                                          choice("gpu", DeviceSetting::kGpu),
                                          choice("cpu", DeviceSetting::kCpu),
                                          {}};

constexpr config_enum_entry kMatchKernels[] = {choice("auto", match::Kernel::kAuto),
                                               choice("scan", match::Kernel::kScan),
                                               choice("tiled", match::Kernel::kTiled),
                                               choice("tensor", match::Kernel::kTensor),
                                               {}};

constexpr config_enum_entry kItemsetKernels[] = {
    choice("auto", gpu::ItemsetKernel::kAuto),
    choice("transaction_wise", gpu::ItemsetKernel::kTransactionWise),
    choice("candidate_wise", gpu::ItemsetKernel::kCandidateWise),
    choice("tensor", gpu::ItemsetKernel::kTensor),
    {}};

constexpr config_enum_entry kEpisodeKernels[] = {
    choice("auto", gpu::EpisodeKernel::kAuto),
    choice("thread", gpu::EpisodeKernel::kThread),
    choice("thread_buffered", gpu::EpisodeKernel::kThreadBuffered),
    choice("block", gpu::EpisodeKernel::kBlock),
    choice("block_buffered", gpu::EpisodeKernel::kBlockBuffered),
    choice("indexed", gpu::EpisodeKernel::kIndexed),
    {}};

constexpr config_enum_entry kFaults[] = {choice("none", Fault::kNone),
                                         choice("host_memory", Fault::kHostMemory),
                                         choice("thread", Fault::kThread),
                                         choice("engine_memory", Fault::kEngineMemory),
                                         choice("engine_crash", Fault::kEngineCrash),
                                         choice("every_engine_crashes", Fault::kEveryEngineCrashes),
                                         choice("gpu_memory", Fault::kGpuMemory),
                                         choice("gpu_call", Fault::kGpuCall),
                                         choice("gpu_trap", Fault::kGpuTrap),
                                         {}};

// A third of the memory. With the 20% and the fixed costs that come on top of a limit, the engine
// then stays below half.
size_t default_engine_memory() {
  static const size_t bytes = available_memory() / 3 / kMiB * kMiB;
  return bytes;
}

const config_generic* find_setting(const char* name) {
#if PG_VERSION_NUM >= 160000
  return find_option(name, false, true, DEBUG5);
#else
  for (const config_generic* each : std::span(get_guc_variables(), GetNumConfigOptions())) {
    if (pg_strcasecmp(each->name, name) == 0) return each;
  }
  return nullptr;
#endif
}

// Until the library is loaded, PostgreSQL lets a connection's options set any of our names, and
// forgets the administrator's value. Defining the setting would then reject the option and leave
// the default. So the option is judged as it would have been with a preload, which ends the
// connection.
template <class Define>
void define_checked(const char* name, GucContext who, const Define& define) {
  const config_generic* early = who == PGC_USERSET ? nullptr : find_setting(name);
  if (early == nullptr || early->reset_source != PGC_S_CLIENT) return define();
  const char* value = pstrdup(GetConfigOptionResetString(name));
  const GucContext context = early->reset_scontext;
  const Oid role = early->reset_srole;
  define();
  set_config_option_ext(name, value, context, PGC_S_CLIENT, role, GUC_ACTION_SET, false, FATAL,
                        false);
}

// Each setting's default is the value that its variable starts with.
void define_enum(const char* name, const char* meaning, int& value,
                 const config_enum_entry* choices, GucContext who = PGC_USERSET) {
  define_checked(name, who, [&] {
    DefineCustomEnumVariable(name, meaning, nullptr, &value, value, choices, who, 0, nullptr,
                             nullptr, nullptr);
  });
}

void define_number(const char* name, const char* meaning, int& value, int least,
                   int most = INT_MAX) {
  DefineCustomIntVariable(name, meaning, nullptr, &value, value, least, most, PGC_USERSET, 0,
                          nullptr, nullptr, nullptr);
}

void define_size(const char* name, const char* meaning, int& kilobytes, int least, GucContext who,
                 GucIntCheckHook check = nullptr) {
  define_checked(name, who, [&] {
    DefineCustomIntVariable(name, meaning, nullptr, &kilobytes, kilobytes, least, INT_MAX, who,
                            GUC_UNIT_KB, check, nullptr, nullptr);
  });
}

bool check_slice_size(int* kilobytes, void** /*extra*/, GucSource /*source*/) {
  if (*kilobytes == 0 || *kilobytes >= kLeastSliceKb) return true;
  GUC_check_errdetail("A slice is at least %dkB; 0 lets each call choose.", kLeastSliceKb);
  return false;
}

// Counts the other processes that are running a statement and not waiting. The count is only a
// hint, so no lock is taken.
unsigned busy_backends() {
  unsigned busy = 0;
  for (uint32 i = 0; i < ProcGlobal->allProcCount; ++i) {
    const volatile PGPROC& other = ProcGlobal->allProcs[i];
    if (&other != MyProc && other.pid != 0 && other.xmin != InvalidTransactionId &&
        other.wait_event_info == 0) {
      ++busy;
    }
  }
  return busy;
}

unsigned thread_count() {
  const unsigned cores = available_cores();
  if (threads > 0) return std::min<unsigned>(threads, cores);
  return ceil_div(cores, 1 + busy_backends());
}

}  // namespace

void define_settings() {
  memory_limit_kb = static_cast<int>(std::min(4 * kGiB, default_engine_memory()) / kKiB);
  define_enum("pg_patterns.engine", "Whether calls run in the server's engine or in a private one.",
              engine_setting, kEngines, PGC_SUSET);
  define_size("pg_patterns.engine_memory",
              "Host memory for the engine; 0 is a third of the machine's.", engine_memory_kb, 0,
              PGC_SIGHUP);
  define_size("pg_patterns.engine_gpu_memory",
              "GPU memory for the engine; 0 is half of what is free.", engine_gpu_memory_kb, 0,
              PGC_SIGHUP);
  define_enum("pg_patterns.device", "Where calls run: auto picks what is faster.", device,
              kDevices);
  define_number("pg_patterns.cuda_device", "The number of the GPU to use.", cuda_device, 0,
                engine::kLastCudaDevice);
  define_number("pg_patterns.threads", "CPU threads for a call; 0 takes a fair share of the cores.",
                threads, 0);
  define_size("pg_patterns.memory_limit", "Host memory for one call.", memory_limit_kb, 64,
              PGC_SUSET);
  define_size("pg_patterns.gpu_memory_limit",
              "GPU memory for one call; 0 sets no limit of its own.", gpu_memory_limit_kb, 0,
              PGC_SUSET);
  define_size("pg_patterns.cache_size",
              "Decoded inputs that one connection's calls keep; 0 keeps and uses none.",
              cache_size_kb, 0, PGC_USERSET);
  define_number("pg_patterns.max_results", "Rows that a mining call or a radius join may return.",
                max_results, 1);
  define_number("pg_patterns.max_proposals",
                "Candidates that a shard may send before mining goes level by level; 0 chooses.",
                max_proposals, 0);
  define_size("pg_patterns.slice_size", "Input for each GPU grid or CPU batch; 0 chooses.",
              slice_size_kb, 0, PGC_USERSET, check_slice_size);
  define_enum("pg_patterns.match_kernel", "The GPU kernel that finds neighbours.", match_kernel,
              kMatchKernels);
  define_enum("pg_patterns.itemset_kernel", "The GPU kernel that counts itemsets.", itemset_kernel,
              kItemsetKernels);
  define_enum("pg_patterns.episode_kernel", "The GPU kernel that counts episodes.", episode_kernel,
              kEpisodeKernels);
  define_number("pg_patterns.episode_block_size",
                "GPU threads in an episode kernel's block; 0 chooses.", episode_block_size, 0, 512);
  DefineCustomBoolVariable("pg_patterns.progress", "Sends a notice every second of a long call.",
                           nullptr, &progress, progress, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  if (faults_are_built()) {
    define_enum("pg_patterns.fault", "What fails in each call, in a test build.", fault, kFaults);
    define_number("pg_patterns.fault_at", "At which chance it fails.", fault_at, 1);
  }
  MarkGUCPrefixReserved("pg_patterns");
}

bool engine_is_local() {
  return static_cast<EngineSetting>(engine_setting) == EngineSetting::kLocal;
}

engine::Limits engine_limits() {
  return {engine_memory_kb != 0 ? engine_memory_kb * kKiB : default_engine_memory(),
          engine_gpu_memory_kb * kKiB};
}

size_t memory_limit_setting() { return memory_limit_kb * kKiB; }
size_t cache_size_setting() { return cache_size_kb * kKiB; }
uint64_t max_proposals_setting() { return max_proposals; }
bool progress_setting() { return progress; }

engine::DeviceSettings device_settings() {
  return {
      static_cast<DeviceSetting>(device),
      cuda_device,
      gpu_memory_limit_kb * kKiB,
      static_cast<match::Kernel>(match_kernel),
      static_cast<gpu::ItemsetKernel>(itemset_kernel),
      {static_cast<gpu::EpisodeKernel>(episode_kernel), static_cast<unsigned>(episode_block_size)}};
}

Fault fault_setting() { return static_cast<Fault>(fault); }
int32_t fault_at_setting() { return fault_at; }

Settings call_settings() {
  return {thread_count(), slice_size_kb * kKiB, static_cast<uint64_t>(max_results)};
}

}  // namespace pgp::pg
