// Memory contexts as C++ scopes and owners.
#pragma once

#include <exception>
#include <memory>

#include "core/base/basics.h"
#include "pg/base/guard.h"

namespace pgp::pg {

// Makes a memory context the current one until the end of the scope.
class InContext : Immovable {
 public:
  explicit InContext(MemoryContext context) : outer_(MemoryContextSwitchTo(context)) {}
  ~InContext() { MemoryContextSwitchTo(outer_); }

 private:
  MemoryContext outer_;
};

// A child of the current memory context, deleted at the end of the scope. After an error the
// context is left to its parent, since the abort may still look at what an executor left there.
class Scratch : Immovable {
 public:
  Scratch()
      : context_(guarded([] {
          return AllocSetContextCreateInternal(CurrentMemoryContext, "pg_patterns",
                                               ALLOCSET_DEFAULT_SIZES);
        })) {}
  ~Scratch() {
    if (std::uncaught_exceptions() == 0) MemoryContextDelete(context_);
  }

  operator MemoryContext() const { return context_; }
  void reset() const {
    if (!context_->isReset) MemoryContextReset(context_);
  }

 private:
  MemoryContext context_;
};

// Calls body(i) for each i below `count`, and frees what it allocates. `call` checks for a cancel.
template <class Call, class Body>
void for_each_in_scratch(Call& call, size_t count, const Body& body) {
  const Scratch scratch;
  const InContext in_scratch(scratch);
  for (size_t i = 0; i < count; ++i) {
    call.check();
    body(i);
    scratch.reset();
  }
}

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
