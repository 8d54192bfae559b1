// Raw host memory that counts against memory_limit.
#pragma once

#include <cstddef>
#include <utility>

namespace pgp {

// Aligned for any SIMD load. A large block lies on huge pages and grows without being copied.
class Block {
 public:
  static constexpr size_t kAlignment = 64;

  Block() = default;
  Block(Block&& other) noexcept { swap(other); }
  Block& operator=(Block&& other) noexcept {
    Block(std::move(other)).swap(*this);
    return *this;
  }
  ~Block();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

  // Makes it at least `bytes` long, keeping the first `kept` bytes.
  void grow(size_t bytes, size_t kept);
  // The same, with room to spare so that appending takes amortised constant time.
  void grow_ahead(size_t bytes, size_t kept);
  // Gives back whole pages beyond the first `kept` bytes.
  void shrink(size_t kept);

 private:
  void swap(Block& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }

  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace pgp
