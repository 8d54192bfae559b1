// Raw host memory that counts against memory_limit.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

namespace pgp {

class MemoryBudget;
class PageToucher;

// A block is aligned for any SIMD load. A large block lies on huge pages and grows without being
// copied.
class MemoryBlock {
 public:
  static constexpr size_t kAlignment = 64;

  MemoryBlock() = default;
  // Borrows memory, which is not counted. The loan ends with the block, or when the block grows.
  MemoryBlock(std::shared_ptr<std::byte> loan, size_t size)
      : data_(loan.get()), size_(size), loan_(std::move(loan)) {}
  MemoryBlock(MemoryBlock&& other) noexcept { swap(other); }
  MemoryBlock& operator=(MemoryBlock&& other) noexcept {
    MemoryBlock(std::move(other)).swap(*this);
    return *this;
  }
  ~MemoryBlock();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

  // Makes the block at least `bytes` long, keeping the first `kept` bytes.
  void grow(size_t bytes, size_t kept);
  // Like grow(), with spare capacity so that appending takes amortised constant time.
  void grow_ahead(size_t bytes, size_t kept);
  // Gives back whole pages beyond the first `kept` bytes.
  void shrink(size_t kept);

 private:
  void swap(MemoryBlock& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(toucher_, other.toucher_);
    budget_.swap(other.budget_);
    loan_.swap(other.loan_);
  }
  void touch_ahead(size_t kept);
  void stop_touching() noexcept;
  void refund(size_t bytes) noexcept;

  std::byte* data_ = nullptr;
  size_t size_ = 0;
  PageToucher* toucher_ = nullptr;        // owned
  std::shared_ptr<MemoryBudget> budget_;  // the current one when it was first filled, if any
  std::shared_ptr<std::byte> loan_;
};

}  // namespace pgp
