// SHA-256, so that a query of any size has a name of 32 bytes.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "engine/run/identity.h"

namespace pgp::pg {

using engine::Digest;

// Digests a sequence of values. Use it inside guarded(), like PostgreSQL's own functions.
class Hasher {
 public:
  template <class... Plain>
  void add(const Plain&... values) {
    static_assert((std::has_unique_object_representations_v<Plain> && ...));
    (append({reinterpret_cast<const char*>(&values), sizeof(values)}), ...);
  }
  // Adds the text's length too, so that two texts cannot run into each other.
  void add_text(std::string_view text);

  Digest digest() const;

 private:
  void append(std::string_view bytes);

  // When this buffer is full, its digest takes the place of its contents.
  std::array<char, 1024> pending_;
  size_t size_ = 0;
  bool starts_with_digest_ = false;
};

template <class... Plain>
Digest digest_of(const Plain&... values) {
  Hasher hasher;
  hasher.add(values...);
  return hasher.digest();
}

}  // namespace pgp::pg
