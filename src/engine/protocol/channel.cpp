#include "engine/protocol/channel.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <atomic>
#include <bit>
#include <cerrno>
#include <cstring>

#include "core/memory/page_toucher.h"

namespace pgp::engine {
namespace {

// The first free slot is taken, so the later ones get pages only if the reader falls behind.
constexpr size_t kSlots = 8;
constexpr size_t kSlotBytes = 256 * kKiB;
constexpr uint32_t kAllSlots = (1U << kSlots) - 1;

// Space for one descriptor beside a message.
struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes{};
};

msghdr message_of(iovec& bytes, Control* control) {
  msghdr message{};
  message.msg_iov = &bytes;
  message.msg_iovlen = 1;
  if (control != nullptr) {
    message.msg_control = control;
    message.msg_controllen = sizeof(Control);
  }
  return message;
}

bool would_block() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

struct Channel::Ring {
  // A futex, because std::atomic's own waits are private to a process.
  void wait_for_change(uint32_t seen) {
    const timespec longest{0, std::chrono::nanoseconds(kIdleEvery).count()};
    syscall(SYS_futex, &unread, FUTEX_WAIT, seen, &longest);
  }
  void wake() { syscall(SYS_futex, &unread, FUTEX_WAKE, 1); }

  std::array<std::array<std::byte, kSlotBytes>, kSlots> slots;
  // Two masks with a bit for each slot. A slot that is in neither is free.
  std::atomic<uint32_t> unread;
  std::atomic<uint32_t> lent;
};

Channel::Ring& Channel::ring() const {
  require(ring_ != nullptr);
  return *reinterpret_cast<Ring*>(ring_->bytes().data());
}

void Channel::write_new_ring() {
  const Descriptor file = make_memory_file(sizeof(Ring));
  ring_ = std::make_shared<Mapping>(file, sizeof(Ring), Mapping::Access::kWrite);
  write_descriptor(file);
}

void Channel::read_ring() {
  ring_ = std::make_shared<Mapping>(read_descriptor(), sizeof(Ring), Mapping::Access::kWrite);
}

void Channel::write(std::span<const std::byte> bytes) {
  if (bytes.size() > kBufferBytes) {
    for (size_t done = 0; done < bytes.size(); done += kSlotBytes) {
      write_to_ring(bytes.subspan(done, std::min(kSlotBytes, bytes.size() - done)));
    }
    return;
  }
  if (bytes.size() > kBufferBytes - outgoing_size_) flush();
  std::ranges::copy(bytes, outgoing_.data() + outgoing_size_);
  outgoing_size_ += bytes.size();
}

void Channel::write_buffer(std::span<const std::byte> bytes) {
  // A Buffer of this size begins at a huge page. The reader's steps stay the same, since the rest
  // is still too long for the socket's buffer.
  for (; is_discarding_ && bytes.size() > kHugePage + kBufferBytes;
       bytes = bytes.subspan(kHugePage)) {
    write(bytes.first(kHugePage));
    madvise(const_cast<std::byte*>(bytes.data()), kHugePage, MADV_DONTNEED);
  }
  write(bytes);
}

size_t Channel::await_free_slot() {
  Ring& shared = ring();
  for (;;) {
    const uint32_t unread = shared.unread;
    if (const size_t slot = std::countr_one(unread | shared.lent); slot < kSlots) return slot;
    flush();
    shared.wait_for_change(unread);
    if (shared.unread != unread) continue;
    idle_();
    if (is_hung_up()) throw Closed();
  }
}

MemoryBlock Channel::lend() {
  Ring& shared = ring();
  const size_t slot = await_free_slot();
  shared.lent |= 1U << slot;
  auto give_back = [mapping = ring_, &shared, slot](std::byte*) { shared.lent &= ~(1U << slot); };
  return {{shared.slots[slot].data(), std::move(give_back)}, kSlotBytes};
}

void Channel::write_to_ring(std::span<const std::byte> chunk) {
  Ring& shared = ring();
  size_t slot = 0;
  while (slot < kSlots && shared.slots[slot].data() != chunk.data()) ++slot;
  const bool needs_copy = slot == kSlots;
  if (needs_copy) {
    slot = await_free_slot();
    std::ranges::copy(chunk, shared.slots[slot].begin());
  }
  shared.unread |= 1U << slot;
  put(static_cast<uint8_t>(slot));
  // The flush lets the reader copy this chunk while the next is written.
  if (needs_copy) flush();
  if (++chunks_ % kSlots == 0) idle_();
}

void Channel::write_descriptor(const Descriptor& file) {
  put(true);
  send(&file);
}

void Channel::flush() { send(nullptr); }

void Channel::send(const Descriptor* file) {
  for (size_t done = 0; done < outgoing_size_;) {
    iovec bytes{outgoing_.data() + done, outgoing_size_ - done};
    Control control;
    const bool attaches = file != nullptr && done == 0;
    msghdr message = message_of(bytes, attaches ? &control : nullptr);
    if (attaches) {
      cmsghdr* header = CMSG_FIRSTHDR(&message);
      header->cmsg_len = CMSG_LEN(sizeof(int));
      header->cmsg_level = SOL_SOCKET;
      header->cmsg_type = SCM_RIGHTS;
      const int number = file->number();
      std::memcpy(CMSG_DATA(header), &number, sizeof(number));
    }
    const ssize_t sent = sendmsg(socket_.number(), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
      done += sent;
      continue;
    }
    if (!would_block()) throw Closed();
    wait_for(POLLOUT, kIdleEvery);
    idle_();
    if (is_hung_up()) throw Closed();
  }
  outgoing_size_ = 0;
}

void Channel::read(std::span<std::byte> bytes) {
  if (bytes.size() > kBufferBytes) {
    for (size_t done = 0; done < bytes.size(); done += kSlotBytes) {
      read_from_ring(bytes.subspan(done, std::min(kSlotBytes, bytes.size() - done)));
    }
    return;
  }
  while (!bytes.empty()) {
    if (unread_.empty()) receive();
    const size_t count = std::min(bytes.size(), unread_.size());
    std::copy_n(unread_.begin(), count, bytes.begin());
    bytes = bytes.subspan(count);
    unread_ = unread_.subspan(count);
  }
}

void Channel::read_from_ring(std::span<std::byte> chunk) {
  Ring& shared = ring();
  const auto slot = next<uint8_t>();
  require(slot < kSlots);
  std::copy_n(shared.slots[slot].begin(), chunk.size(), chunk.begin());
  if ((shared.unread.fetch_and(~(1U << slot)) | shared.lent) == kAllSlots) shared.wake();
  if (++chunks_ % kSlots == 0) idle_();
}

Descriptor Channel::read_descriptor() {
  require(next<bool>());
  // The system drops the descriptor if this process may open no more files.
  if (!received_file_) throw std::runtime_error("could not receive a file from the engine");
  return std::exchange(received_file_, {});
}

void Channel::receive() {
  for (;;) {
    iovec bytes{incoming_.data(), incoming_.size()};
    Control control;
    msghdr message = message_of(bytes, &control);
    const ssize_t received = recvmsg(socket_.number(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (received == 0 || (received < 0 && !would_block())) throw Closed();
    if (received < 0) {
      while (wait_for(POLLIN, kIdleEvery) == 0) idle_();
      continue;
    }
    if (const cmsghdr* header = CMSG_FIRSTHDR(&message)) {
      for (size_t place = 0; CMSG_LEN(place) < header->cmsg_len; place += sizeof(int)) {
        int number = -1;
        std::memcpy(&number, CMSG_DATA(header) + place, sizeof(number));
        received_file_ = Descriptor(number);
      }
    }
    unread_ = std::span(incoming_).first(received);
    return;
  }
}

short Channel::wait_for(short events, std::chrono::milliseconds longest) const {
  pollfd watched{socket_.number(), events, 0};
  return poll(&watched, 1, static_cast<int>(longest.count())) > 0 ? watched.revents : short{0};
}

bool Channel::wait_for_input(std::chrono::milliseconds longest) {
  return !unread_.empty() || wait_for(POLLIN, longest) != 0;
}

bool Channel::is_hung_up() const { return wait_for(POLLRDHUP, {}) != 0; }

bool Channel::can_flush() const { return wait_for(POLLOUT, {}) != 0; }

void Channel::end_output() {
  flush();
  shutdown(socket_.number(), SHUT_WR);
  while (wait_for(POLLRDHUP, std::chrono::milliseconds(-1)) == 0) {
  }
}

void Channel::shut_down() { shutdown(socket_.number(), SHUT_RDWR); }

}  // namespace pgp::engine
