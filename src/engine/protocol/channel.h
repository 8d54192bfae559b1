// A stream of bytes in each direction between a backend and the engine.
//
// Small values go through a Unix socket. Large arrays go through a ring of shared memory, a slot at
// a time, and one byte on the socket names each. The two sides take turns, so one ring serves.
#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <span>
#include <stdexcept>

#include "engine/protocol/archive.h"
#include "engine/protocol/descriptor.h"

namespace pgp::engine {

// The other side has closed the channel, or died.
class Closed : public std::runtime_error {
 public:
  Closed() : std::runtime_error("the channel is closed") {}
};

class Channel : public Writer<Channel>, public Reader<Channel>, Immovable {
 public:
  static constexpr std::chrono::milliseconds kIdleEvery{20};

  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // `idle` is called during any wait or long copy, at least every kIdleEvery, and may throw.
  void set_idle(std::function<void()> idle) { idle_ = std::move(idle); }

  // One side makes the ring, and the other reads it at the same place in the stream.
  void write_new_ring();
  void read_ring();

  void write(std::span<const std::byte> bytes);
  void write_buffer(std::span<const std::byte> bytes);
  // Like put(), but the large Buffers of `value` lose their pages as these are sent, so that the
  // two processes together hold them once.
  template <class T>
  void put_and_discard(T value) {
    is_discarding_ = true;
    put(value);
    is_discarding_ = false;
  }
  void write_descriptor(const Descriptor& file);
  void flush();
  // Lends a slot of the ring. An array that is made there is written without a copy, and must then
  // be left as it is.
  MemoryBlock lend();

  void read(std::span<std::byte> bytes);
  Descriptor read_descriptor();

  // Whether read() has something, if only the end. A negative time waits for ever.
  bool wait_for_input(std::chrono::milliseconds longest = {});
  bool is_hung_up() const;
  // Whether a short message could be flushed without waiting.
  bool can_flush() const;
  // Hangs up, and waits until the other side has. Closing at once might lose what was written.
  void end_output();
  // Wakes a thread that waits on the channel, as if the other side had gone.
  void shut_down();

 private:
  struct Ring;

  Ring& ring() const;
  size_t await_free_slot();
  void write_to_ring(std::span<const std::byte> chunk);
  void read_from_ring(std::span<std::byte> chunk);
  void send(const Descriptor* file);
  void receive();
  short wait_for(short events, std::chrono::milliseconds longest) const;

  Descriptor socket_;
  std::function<void()> idle_ = [] {};
  std::shared_ptr<Mapping> ring_;  // a loan may outlive the channel
  bool is_discarding_ = false;
  uint32_t chunks_ = 0;  // that have passed through the ring

  static constexpr size_t kBufferBytes = 16 * kKiB;
  std::array<std::byte, kBufferBytes> outgoing_;
  size_t outgoing_size_ = 0;
  std::array<std::byte, kBufferBytes> incoming_;
  std::span<std::byte> unread_;
  Descriptor received_file_;
};

}  // namespace pgp::engine
