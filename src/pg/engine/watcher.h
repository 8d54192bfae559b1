// Starting the engine.
//
// A background worker, the watcher, starts it as its child. The postmaster restarts the server when
// a worker crashes, since that is attached to shared memory. The engine is not, and may die alone.
#pragma once

#include <chrono>

#include "core/base/function_ref.h"

namespace pgp::pg {

enum class Launch { kConnected, kNoSlot, kFailed };

// Starts an engine, unless another backend is doing so, and tries `connect` until that succeeds.
// It waits up to `patience` for a worker's slot.
Launch launch_engine(FunctionRef<bool()> connect, std::chrono::milliseconds patience);

}  // namespace pgp::pg
