// The memory behind a Buffer: mapping it, growing it, and having its pages filled ahead.
#include "core/memory/buffer.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>

#include "core/exec/threads.h"
#include "core/memory/page_toucher.h"

namespace pgp {

// MADV_POPULATE_WRITE would hold a lock that keeps the process's other threads from mapping memory.
__attribute__((no_sanitize("thread"))) void touch_pages(std::span<std::byte> memory) {
  constexpr size_t kSmallestPage = 4 * kKiB;
  for (size_t position = 0; position < memory.size(); position += kSmallestPage) {
    __atomic_fetch_or(reinterpret_cast<volatile char*>(&memory[position]), 0, __ATOMIC_RELAXED);
  }
}

PageToucher::PageToucher(std::span<std::byte> huge_pages)
    : thread_(start_thread([this, huge_pages] {
        for (size_t done = 0; done < huge_pages.size() && !is_stopped_; done += kHugePage) {
          touch_pages(huge_pages.subspan(done, kHugePage));
        }
      })) {}

PageToucher::~PageToucher() {
  is_stopped_ = true;
  if (thread_.joinable()) thread_.join();
}

namespace {

bool is_on_huge_pages(size_t size) { return size >= kHugePage; }

// Huge pages need an aligned address, which older kernels do not give unasked.
std::byte* map_aligned(size_t size) {
  trim_heap();
  void* mapping =
      mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  auto* start = static_cast<std::byte*>(mapping);
  const auto address = reinterpret_cast<uintptr_t>(start);
  const size_t lead = round_up(address, kHugePage) - address;
  if (lead > 0) munmap(start, lead);
  munmap(start + lead + size, kHugePage - lead);
  madvise(start + lead, size, MADV_HUGEPAGE);
  return start + lead;
}

std::byte* allocate(size_t size) {
  return is_on_huge_pages(size)
             ? map_aligned(size)
             : static_cast<std::byte*>(heap_allocate(size, MemoryBlock::kAlignment));
}

void deallocate(std::byte* data, size_t size) {
  if (is_on_huge_pages(size)) {
    munmap(data, size);
  } else {
    heap_free(data, size);
  }
}

// Moves a block's pages to the start of a new block. Null if the block has to be copied instead.
// ThreadSanitizer does not see mremap, and would take the next user of an address for a race.
std::byte* move_pages([[maybe_unused]] std::byte* from, [[maybe_unused]] size_t size,
                      [[maybe_unused]] size_t new_size) {
#ifdef __SANITIZE_THREAD__
  return nullptr;
#else
  std::byte* to = is_on_huge_pages(size) ? map_aligned(new_size) : nullptr;
  // A failed mremap may have unmapped `to`, where another thread may since have mapped something.
  // So `to` is then neither used nor unmapped. If it is still there, it has no pages.
  const bool has_moved = to != nullptr && mremap(from, size, new_size,
                                                 MREMAP_MAYMOVE | MREMAP_FIXED, to) != MAP_FAILED;
  return has_moved ? to : nullptr;
#endif
}

}  // namespace

MemoryBlock::~MemoryBlock() {
  if (data_ == nullptr || loan_) return;
  stop_touching();
  deallocate(data_, size_);
  refund(size_);
}

void MemoryBlock::refund(size_t bytes) noexcept {
  if (budget_) budget_->refund(bytes);
}

void MemoryBlock::stop_touching() noexcept { delete std::exchange(toucher_, nullptr); }

void MemoryBlock::grow(size_t bytes, size_t kept) {
  if (bytes <= size_) return;
  if (loan_) {
    MemoryBlock own;
    own.grow(bytes, 0);
    std::copy_n(data_, kept, own.data_);
    return swap(own);
  }
  size_t size = round_up(std::min(bytes, SIZE_MAX / 2), kAlignment);
  if (is_on_huge_pages(size)) size = round_up(size, kHugePage);
  if (data_ == nullptr) budget_ = BudgetScope::current();
  if (budget_) budget_->charge(size - size_);
  stop_touching();
  std::byte* const moved = move_pages(data_, size_, size);
  std::byte* const data = moved != nullptr ? moved : allocate(size);
  if (data == nullptr) {
    refund(size - size_);
    throw std::bad_alloc();
  }
  if (data_ != nullptr && moved == nullptr) {
    std::memcpy(data, data_, kept);
    deallocate(data_, size_);
  }
  data_ = data;
  size_ = size;
}

void MemoryBlock::grow_ahead(size_t bytes, size_t kept) {
  if (bytes <= size_) return;
  if (!is_on_huge_pages(size_)) return grow(std::max(bytes, 2 * size_), kept);

  // Moving pages is cheap, so a large block grows in small steps, and in smaller ones near the
  // limit.
  const size_t unused = budget_ ? budget_->unused() : MemoryBudget::kUnlimited;
  const size_t step = std::min(std::max(size_ / 8, std::min(size_, 4 * kHugePage)), unused / 8);
  grow(std::max(bytes, size_ + step), kept);
  // A backend starts no threads.
  if (budget_ && budget_->is_in_engine() && ThreadPool::current_thread() == 0) touch_ahead(bytes);
}

void MemoryBlock::touch_ahead(size_t kept) {
  const size_t first_untouched = round_up(kept, kHugePage);
  if (first_untouched + kHugePage >= size_) return;
  toucher_ = new PageToucher({data_ + first_untouched, data_ + size_});
}

void MemoryBlock::shrink(size_t kept) {
  const size_t size = round_up(std::max(kept, kHugePage), kHugePage);
  if (size >= size_) return;
  stop_touching();
  munmap(data_ + size, size_ - size);
  refund(size_ - size);
  size_ = size;
}

}  // namespace pgp
