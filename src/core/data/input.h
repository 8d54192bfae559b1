// A decoded table expression, which may outlive its call in the cache.
#pragma once

#include "core/data/derived.h"

namespace pgp {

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
