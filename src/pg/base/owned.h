#pragma once

#include <memory>

#include "pg/base/api.h"
#include "pg/base/guard.h"

namespace pgp::pg {

// Has a memory context destroy `value` when it is reset or deleted, after an error too.
template <class T>
T* owned_by(MemoryContext context, std::unique_ptr<T> value) {
  auto* callback = static_cast<MemoryContextCallback*>(
      guarded([&] { return MemoryContextAlloc(context, sizeof(MemoryContextCallback)); }));
  *callback = {[](void* owned) { delete static_cast<T*>(owned); }, value.get(), nullptr};
  MemoryContextRegisterResetCallback(context, callback);
  return value.release();
}

}  // namespace pgp::pg
