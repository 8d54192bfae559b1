#pragma once

#include <memory>
#include <utility>

namespace pgp {

template <class Signature>
class FunctionRef;

// A callable passed down the stack, with no allocation. A FunctionRef must not outlive what it
// refers to.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Callable>
  FunctionRef(const Callable& callable)
      : callable_(std::addressof(callable)), invoke_([](const void* target, Args... args) {
          return static_cast<Result>(
              (*static_cast<const Callable*>(target))(std::forward<Args>(args)...));
        }) {}

  Result operator()(Args... args) const { return invoke_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*invoke_)(const void*, Args...);
};

}  // namespace pgp
