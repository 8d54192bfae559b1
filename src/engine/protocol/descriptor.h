// File descriptors and shared memory, closed and unmapped when their owners go.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

namespace pgp::engine {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int number() const { return number_; }

 private:
  int number_ = -1;
};

class SocketAddress {
 public:
  // The path must be short, as a relative one is.
  explicit SocketAddress(std::string_view path) {
    address_.sun_family = AF_UNIX;
    path.copy(address_.sun_path, sizeof(address_.sun_path) - 1);
  }

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  static socklen_t size() { return sizeof(sockaddr_un); }

 private:
  sockaddr_un address_{};
};

// A file of zeros that lies in memory and has no name, so that /dev/shm does not limit it and
// nothing outlives its users. Its size is sealed. Throws std::bad_alloc.
Descriptor make_memory_file(size_t bytes);

class Mapping {
 public:
  enum class Access { kRead, kWrite };

  Mapping() = default;
  // Throws std::bad_alloc.
  Mapping(const Descriptor& file, size_t bytes, Access access);
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace pgp::engine
