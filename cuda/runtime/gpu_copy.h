// What stays on the GPU with an input, for all the calls that use that input.
#pragma once

#include <memory>
#include <string_view>

#include "core/data/input.h"
#include "cuda/runtime/device_buffer.h"

namespace pgp::gpu {

class GpuCopy : public Derived {
 public:
  explicit GpuCopy(Call& call) : device_(lease_of(call).device()) {}

  // False for a copy that was made before the GPU was last started.
  bool is_usable_by(Call& call) const { return device_ == lease_of(call).device(); }

 private:
  std::shared_ptr<Device> device_;
};

// DerivedStore::find_or_make for a GpuCopy. Streams know nothing of each other, so a copy is
// complete before the store shows it, and a call lets go of it only when its own kernels have
// ended. The call that makes a copy is charged for it, and a call that finds it is not.
template <class T, class Make, class Suits>
std::shared_ptr<T> find_or_upload(Call& call, DerivedStore& store, std::string_view variant,
                                  const Make& make, const Suits& suits) {
  const Stream& stream = lease_of(call).compute();
  const auto complete = [&] {
    std::shared_ptr<T> made = make();
    if (made) stream.wait(call);
    return made;
  };
  std::shared_ptr<T> copy = store.find_or_make<T>(call, variant, complete, [&](const T& kept) {
    return kept.is_usable_by(call) && suits(kept);
  });
  if (!copy) return nullptr;
  return {copy.get(), [copy, &stream](T*) { stream.drain(); }};
}

template <class T, class Make>
std::shared_ptr<T> find_or_upload(Call& call, DerivedStore& store, std::string_view variant,
                                  const Make& make) {
  return find_or_upload<T>(call, store, variant, make, [](const T&) { return true; });
}

}  // namespace pgp::gpu
