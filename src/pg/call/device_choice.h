// Applies the settings device, cuda_device and gpu_memory_limit to one call.
#pragma once

#include "core/base/error.h"
#include "core/exec/call.h"
#include "pg/base/settings.h"

namespace pgp::pg {

class DeviceChoice : Immovable {
 public:
  // Waits for whatever the call left on the GPU.
  ~DeviceChoice();

  // Under device = gpu, starts it or throws 55000. Only the outermost call may change devices.
  void begin(Call& call, bool is_outermost);
  bool use_gpu(Call& call, const Cost& cost);
  void anticipate(const Cost& cost) const;
  // Under auto, turns the rest of the call over to the CPU if `error` came from the GPU.
  bool fall_back(const Error& error);

  // The call read its input anew, so earlier calls say nothing about it.
  static void note_new_input();

 private:
  void start(Call& call);

  DeviceSetting setting_ = device_setting();
  bool started_ = false;
};

// Gives back the GPU and all that the cache keeps on it. No call may be running.
void release_gpu();

}  // namespace pgp::pg
