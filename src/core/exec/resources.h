// What the calls of one process share.
#pragma once

#include <memory>

#include "core/exec/threads.h"
#include "core/memory/memory_budget.h"

namespace pgp {

struct Resources : Immovable {
  explicit Resources(MemoryBudget::Owner owner = MemoryBudget::Owner::kConnection)
      : host_memory(std::make_shared<MemoryBudget>(Location::kHost, owner)),
        gpu_memory(std::make_shared<MemoryBudget>(Location::kGpu, owner)) {}

  MemoryBudget& memory(Location location) const {
    return location == Location::kHost ? *host_memory : *gpu_memory;
  }

  ThreadPool threads;
  std::shared_ptr<MemoryBudget> host_memory;
  std::shared_ptr<MemoryBudget> gpu_memory;
};

}  // namespace pgp
