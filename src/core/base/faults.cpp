#include "core/base/faults.h"

#include <utility>

namespace pgp {
namespace {

#ifdef PGP_FAULTS
constexpr bool kBuilt = true;
#else
constexpr bool kBuilt = false;
#endif

thread_local FaultPlan* current_plan = nullptr;

}  // namespace

bool faults_are_built() { return kBuilt; }

FaultScope::FaultScope(FaultPlan& plan) : outer_(std::exchange(current_plan, &plan)) {}

FaultScope::~FaultScope() { current_plan = outer_; }

Fault armed_fault() {
  return kBuilt && current_plan != nullptr ? current_plan->fault.load() : Fault::kNone;
}

bool fault_strikes(Fault fault) { return armed_fault() == fault && --current_plan->countdown == 0; }

}  // namespace pgp
