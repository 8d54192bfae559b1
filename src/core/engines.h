#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "core/call.h"

namespace pgp {

// A family's two engines, each made when first needed. An algorithm picks one for every step, so a
// long search moves to the GPU as soon as that has started and pays.
template <class Engine>
class Engines {
 public:
  using Factory = std::function<std::unique_ptr<Engine>()>;

  // `make_gpu` is empty in a build without CUDA.
  Engines(Call& call, Factory make_cpu, Factory make_gpu)
      : call_(call), make_cpu_(std::move(make_cpu)), make_gpu_(std::move(make_gpu)) {}

  Engine& pick(const Cost& cost) {
    return make_gpu_ && call_.use_gpu(cost) ? made(gpu_, make_gpu_) : cpu();
  }
  Engine& cpu() { return made(cpu_, make_cpu_); }

 private:
  static Engine& made(std::unique_ptr<Engine>& engine, const Factory& make) {
    if (!engine) engine = make();
    return *engine;
  }

  Call& call_;
  Factory make_cpu_;
  Factory make_gpu_;
  std::unique_ptr<Engine> cpu_;
  std::unique_ptr<Engine> gpu_;
};

}  // namespace pgp
