// A decoded table expression, which may outlive its call in the cache.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/basics.h"
#include "core/memory/memory_budget.h"

namespace pgp {

// Something computed from an input and worth keeping with it: its copy on the GPU, norms, bitmaps.
// It holds no reference to a Call, and may be destroyed on any thread.
class Derived {
 public:
  virtual ~Derived() = default;
  virtual size_t bytes(Place place) const = 0;
};

// It does not change once it is read, and holds no memory of PostgreSQL's.
class Input : Immovable {
 public:
  virtual ~Input() = default;

  // Host memory, without what is derived.
  virtual size_t bytes() const = 0;

  // What is kept under `key`, or null. Hold the pointer while using it: the rest may be dropped
  // whenever memory runs short.
  template <class T>
  std::shared_ptr<T> find(std::string_view key) const {
    return std::static_pointer_cast<T>(find_derived(key));
  }
  // Replaces what is kept under `key`.
  void keep(std::string_view key, std::shared_ptr<Derived> value) const;

  template <class T, class Make>
  std::shared_ptr<T> find_or_make(std::string_view key, const Make& make) const {
    std::shared_ptr<T> value = find<T>(key);
    if (!value) {
      value = make();
      keep(key, value);
    }
    return value;
  }

  // For the cache. "Spare" is what no call holds at the moment.
  size_t derived_bytes(Place place) const;
  size_t spare_derived_bytes(Place place) const;
  // Drops the least recently used spare value that has memory in `place`, if there is one.
  bool drop_one_derived(Place place) const;

 private:
  struct Kept {
    std::string key;
    std::shared_ptr<Derived> value;
    bool is_spare() const { return value.use_count() == 1; }
  };

  std::shared_ptr<Derived> find_derived(std::string_view key) const;

  mutable std::mutex mutex_;
  mutable std::vector<Kept> derived_;  // most recently used last
};

}  // namespace pgp
