#include "core/base/faults.h"

#include <utility>

namespace pgp {
namespace {

thread_local FaultPlan* current_plan = nullptr;

}  // namespace

bool faults_are_built() { return PGP_FAULTS != 0; }

FaultScope::FaultScope(FaultPlan& plan) : outer_(std::exchange(current_plan, &plan)) {}

FaultScope::~FaultScope() { current_plan = outer_; }

Fault armed_fault() {
  return faults_are_built() && current_plan != nullptr ? current_plan->fault.load() : Fault::kNone;
}

bool fault_strikes(Fault fault) { return armed_fault() == fault && --current_plan->countdown == 0; }

}  // namespace pgp
