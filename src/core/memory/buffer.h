// Containers that count against memory_limit. Whatever grows with the data goes in one of them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/memory/heap.h"
#include "core/memory/memory_budget.h"

namespace pgp {

// Raw host memory that counts against memory_limit.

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

template <class T>
inline constexpr size_t kSizeOf =
    sizeof(T);  // NOLINT(bugprone-sizeof-expression): may be a pointer

// A flat array of plain values. Unlike std::vector, a Buffer leaves new elements uninitialised, is
// aligned for SIMD and never copies a large array to grow it.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= MemoryBlock::kAlignment);

 public:
  using value_type = T;

  Buffer() = default;
  explicit Buffer(size_t count) { resize(count); }
  Buffer(size_t count, const T& value) { assign(count, value); }
  explicit Buffer(std::span<const T> values) { append(values); }
  Buffer(Buffer&& other) noexcept
      : block_(std::move(other.block_)), size_(std::exchange(other.size_, 0)) {}
  Buffer& operator=(Buffer&& other) noexcept {
    block_ = std::move(other.block_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }

  T* data() { return reinterpret_cast<T*>(block_.data()); }
  const T* data() const { return reinterpret_cast<const T*>(block_.data()); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size_; }
  const T* end() const { return data() + size_; }
  T& operator[](size_t index) { return data()[index]; }
  const T& operator[](size_t index) const { return data()[index]; }
  T& back() { return data()[size_ - 1]; }
  const T& back() const { return data()[size_ - 1]; }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  // The memory allocated, which may be more than the elements need.
  size_t bytes() const { return block_.size(); }

  void reserve(size_t count) {
    if (count > block_.size() / kSizeOf<T>) block_.grow(bytes_for(count), size_ * kSizeOf<T>);
  }
  void resize(size_t count) {
    reserve(count);
    size_ = count;
  }
  void assign(size_t count, T value) {
    clear();
    resize(count);
    std::fill(begin(), end(), value);
  }
  void clear() { size_ = 0; }
  // Clears the buffer, whose next elements go to `memory`, if that is not empty.
  void clear(MemoryBlock memory) {
    if (memory.size() > 0) block_ = std::move(memory);
    clear();
  }
  void shrink_to_fit() { block_.shrink(size_ * kSizeOf<T>); }

  // Adds `count` uninitialised elements and returns the first.
  T* extend(size_t count) {
    if (count > block_.size() / kSizeOf<T> - size_) [[unlikely]] {
      block_.grow_ahead(bytes_for(size_ + count), size_ * kSizeOf<T>);
    }
    return data() + std::exchange(size_, size_ + count);
  }
  void push_back(T value) { *extend(1) = value; }
  void pop_back() { --size_; }
  void append(std::span<const T> values) {
    if (!values.empty()) std::memcpy(extend(values.size()), values.data(), values.size_bytes());
  }

  // Like extend() and append(), in the place of the elements so far.
  T* reuse_for(size_t count) {
    clear();
    return extend(count);
  }
  void assign(std::span<const T> values) {
    clear();
    append(values);
  }

  // Hands the memory to a buffer of another type, for a caller that converts the elements in place.
  template <class U>
  Buffer<U> recast() && {
    static_assert(sizeof(U) == sizeof(T));
    Buffer<U> other;
    other.block_ = std::move(block_);
    other.size_ = std::exchange(size_, 0);
    return other;
  }

 private:
  template <class>
  friend class Buffer;

  static size_t bytes_for(size_t count) {
    return std::min(count, SIZE_MAX / kSizeOf<T>) * kSizeOf<T>;
  }

  MemoryBlock block_;
  size_t size_ = 0;
};

// A counted allocator, for standard containers of values that are not plain.
template <class T>
struct CountingAllocator {
  using value_type = T;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;

  CountingAllocator() = default;
  // There is no move, since a container that was moved from may be filled again.
  CountingAllocator(const CountingAllocator&) = default;
  CountingAllocator& operator=(const CountingAllocator&) = default;
  template <class U>
  CountingAllocator(const CountingAllocator<U>& other) : budget(other.budget) {}

  // A copy is charged to whoever makes it.
  CountingAllocator select_on_container_copy_construction() const { return {}; }

  T* allocate(size_t count) {
    if (budget) budget->charge(count * kSizeOf<T>);
    if (void* memory = heap_allocate(count * kSizeOf<T>, alignof(T)))
      return static_cast<T*>(memory);
    if (budget) budget->refund(count * kSizeOf<T>);
    throw std::bad_alloc();
  }
  void deallocate(T* values, size_t count) noexcept {
    heap_free(values, count * kSizeOf<T>);
    if (budget) budget->refund(count * kSizeOf<T>);
  }

  bool operator==(const CountingAllocator&) const = default;

  std::shared_ptr<MemoryBudget> budget = BudgetScope::current();
};

template <class T>
using Vector = std::vector<T, CountingAllocator<T>>;

}  // namespace pgp
