#include "cpu/copy_numbers.h"

#include <limits>

#include "cpu/dispatch.h"
#include "cpu/match/targets.h"

#define HWY_TARGET_INCLUDE "cpu/copy_numbers.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::match::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// The engine's core shares the lines of the ring, and a prefetch for reading would leave it so. GCC
// emits one of those even for writing, unless the whole build is for a recent processor.
HWY_INLINE void prefetch_to_write(const char* address) {
#if HWY_ARCH_X86_64
  asm volatile("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

// The checks are ORs of the numbers' bits, and so cost next to nothing beside the copy.
template <class T>
HWY_INLINE NumberSummary copy_and_inspect(T* to, const void* from, size_t count) {
  using Bits = hwy::MakeUnsigned<T>;
  constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
  constexpr Bits kExponentUnit = Bits{1} << (std::numeric_limits<T>::digits - 1);
  // Later rows go there, and a store that has to wait for its line holds up the next row's loads.
  constexpr size_t kBytesAhead = 2048;
  NumberSummary summary;
  size_t done = 0;
  const auto copy_whole_vectors = [&](auto tag) HWY_ATTR {
    auto any = hn::Zero(tag);
    auto carries = any;
    for (; done + hn::Lanes(tag) <= count; done += hn::Lanes(tag)) {
      const auto bits = hn::LoadU(tag, static_cast<const Bits*>(from) + done);
      hn::StoreU(bits, tag, reinterpret_cast<Bits*>(to) + done);
      prefetch_to_write(reinterpret_cast<char*>(to + done) + kBytesAhead);
      any = hn::Or(any, bits);
      // Only the exponent of NaN and Infinity carries into the sign.
      carries = hn::Or(carries,
                       hn::Add(hn::And(bits, hn::Set(tag, ~kSign)), hn::Set(tag, kExponentUnit)));
    }
    const auto lacks = [&](auto bits, Bits mask) HWY_ATTR {
      return hn::AllTrue(tag, hn::Eq(hn::And(bits, hn::Set(tag, mask)), hn::Zero(tag)));
    };
    summary.merge({lacks(carries, kSign), lacks(any, ~kSign), !lacks(any, kSign)});
  };
  copy_whole_vectors(hn::ScalableTag<Bits>());
  if (done < count) copy_whole_vectors(hn::CappedTag<Bits, 1>());
  return summary;
}

NumberSummary copy_floats(float* to, const void* from, size_t count) {
  return copy_and_inspect(to, from, count);
}

NumberSummary copy_doubles(double* to, const void* from, size_t count) {
  return copy_and_inspect(to, from, count);
}

}  // namespace pgp::cpu::match::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu {

NumberSummary copy_numbers(float* to, const void* from, size_t count) {
  using namespace match;
  return PGP_BEST_VERSION(copy_floats)(to, from, count);
}

NumberSummary copy_numbers(double* to, const void* from, size_t count) {
  using namespace match;
  return PGP_BEST_VERSION(copy_doubles)(to, from, count);
}

}  // namespace pgp::cpu
#endif
