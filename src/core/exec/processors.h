#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "core/exec/call.h"

namespace pgp {

// What the Processor interfaces of all families share. A step that a processor may decline returns
// a std::optional, which is then empty, and the algorithm takes another way.
class ProcessorBase {
 public:
  virtual ~ProcessorBase() = default;
  virtual Location location() const = 0;
};

// A family's two processors, each made when first needed. An algorithm picks one for every step, so
// a long search moves to the GPU as soon as that has started and pays.
template <class Processor>
class Processors {
 public:
  using Factory = std::function<std::unique_ptr<Processor>()>;

  // With an empty `make_gpu`, every step runs on the CPU.
  Processors(Call& call, Factory make_cpu, Factory make_gpu)
      : call_(call), make_cpu_(std::move(make_cpu)), make_gpu_(std::move(make_gpu)) {}

  Processor& pick(const Cost& cost) {
    return make_gpu_ && call_.use_gpu(cost) ? made(gpu_, make_gpu_) : cpu();
  }
  Processor& cpu() { return made(cpu_, make_cpu_); }

 private:
  static Processor& made(std::unique_ptr<Processor>& processor, const Factory& make) {
    if (!processor) processor = make();
    return *processor;
  }

  Call& call_;
  Factory make_cpu_;
  Factory make_gpu_;
  std::unique_ptr<Processor> cpu_;
  std::unique_ptr<Processor> gpu_;
};

}  // namespace pgp
