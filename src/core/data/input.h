// A decoded table expression, and what is derived from it and worth keeping with it: its copy on
// the GPU, statistics, bitmaps.
#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <typeindex>

#include "core/exec/call.h"

namespace pgp {

// A derived value does not change once it is kept, holds no reference to a Call, and may be used by
// several calls at once and destroyed on any thread.
class Derived {
 public:
  virtual ~Derived() = default;
  virtual size_t host_bytes() const { return 0; }
  virtual size_t gpu_bytes() const { return 0; }
  size_t bytes(Location location) const {
    return location == Location::kHost ? host_bytes() : gpu_bytes();
  }
};

// Values are found by their type, and by a `variant` where one type has several. Keep the pointer
// while using a value, since an unused one may be evicted whenever memory runs short.
class DerivedStore : Immovable {
 public:
  template <class T>
  std::shared_ptr<T> find(std::string_view variant = {}) {
    return std::static_pointer_cast<T>(find_any(typeid(T), variant));
  }

  // Calls that want the same value at once make it once. make() may return null to keep nothing.
  // A kept value of which suits() is false is replaced.
  template <class T, class Make, class Suits>
  std::shared_ptr<T> find_or_make(Call& call, std::string_view variant, const Make& make,
                                  const Suits& suits) {
    const auto make_any = [&]() -> std::shared_ptr<Derived> { return std::shared_ptr<T>(make()); };
    const auto suits_any = [&](const Derived& kept) { return suits(static_cast<const T&>(kept)); };
    return std::static_pointer_cast<T>(
        find_or_make_any(call, typeid(T), variant, make_any, suits_any));
  }
  template <class T, class Make>
  std::shared_ptr<T> find_or_make(Call& call, std::string_view variant, const Make& make) {
    return find_or_make<T>(call, variant, make, [](const T&) { return true; });
  }

  // A value is evictable while no call is using it.
  size_t bytes(Location location) const;
  size_t evictable_bytes(Location location) const;

  // Evicts the least recently used value that has memory in `location`, if there is one.
  bool evict_one(Location location);

 private:
  struct Kept {
    std::type_index type;
    std::string variant;
    std::shared_ptr<Derived> value;  // null while a call makes it

    bool is_evictable() const { return value.use_count() == 1; }
  };
  using List = std::list<Kept>;

  // Finds an entry and marks it as used. The caller has locked the mutex.
  List::iterator entry_of(std::type_index type, std::string_view variant);

  std::shared_ptr<Derived> find_any(std::type_index type, std::string_view variant);

  std::shared_ptr<Derived> find_or_make_any(Call& call, std::type_index type,
                                            std::string_view variant,
                                            FunctionRef<std::shared_ptr<Derived>()> make,
                                            FunctionRef<bool(const Derived&)> suits);
  // Ends the making of a value.
  void fill(List::iterator entry, std::shared_ptr<Derived> value);

  mutable std::mutex mutex_;
  std::condition_variable made_;
  List kept_;  // most recently used last
};

// An input does not change once it is read, and holds no memory of PostgreSQL's.
class Input : Immovable {
 public:
  virtual ~Input() = default;

  // The input's host memory, without what is derived.
  virtual size_t bytes() const = 0;

  DerivedStore& derived() const { return derived_; }

 private:
  mutable DerivedStore derived_;
};

}  // namespace pgp
