#include "core/base/faults.h"

#include <atomic>

namespace pgp {
namespace {

#ifdef PGP_FAULTS
constexpr bool kBuilt = true;
#else
constexpr bool kBuilt = false;
#endif

std::atomic<Fault> armed = Fault::kNone;
std::atomic<long> countdown = 0;

}  // namespace

bool faults_are_built() { return kBuilt; }

void arm_fault(Fault fault, int nth) {
  countdown = nth;
  armed = fault;
}

Fault armed_fault() { return kBuilt ? armed.load() : Fault::kNone; }

bool fault_strikes(Fault fault) { return armed_fault() == fault && --countdown == 0; }

}  // namespace pgp
