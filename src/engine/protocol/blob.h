// Bytes that the engine keeps for backends without looking at them.
#pragma once

#include <memory>
#include <span>

#include "core/base/function_ref.h"
#include "engine/protocol/archive.h"
#include "engine/protocol/descriptor.h"

namespace pgp::engine {

class Channel;

class Blob : Immovable {
 public:
  Blob() = default;
  explicit Blob(Buffer<std::byte> bytes) : private_(std::move(bytes)) {}
  ~Blob();

  // The contents, aligned as a Buffer is.
  std::span<const std::byte> bytes() const;

  // Moves large contents to shared memory, so that a backend maps them and gets no copy.
  void share(FunctionRef<void()> check);

  void save(Channel& channel) const;
  void load(Channel& channel);

 private:
  Buffer<std::byte> private_;
  Descriptor file_;  // only in the engine
  Mapping shared_;
  std::shared_ptr<MemoryBudget> budget_;  // that the file is charged to
};

// Every value starts at a multiple of 8 bytes, so that arrays can be used where they lie.
class BlobWriter : public Writer<BlobWriter> {
 public:
  BlobWriter(FunctionRef<void()> check, size_t bytes) : check_(check) { bytes_.reserve(bytes); }

  void write(std::span<const std::byte> bytes);
  Buffer<std::byte> finish() { return std::move(bytes_); }

 private:
  FunctionRef<void()> check_;
  Buffer<std::byte> bytes_;
};

// Adds up what a BlobWriter would write.
class BlobMeter : public Writer<BlobMeter> {
 public:
  void write(std::span<const std::byte> bytes);
  size_t bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

class BlobReader : public Reader<BlobReader> {
 public:
  explicit BlobReader(const Blob& blob) : rest_(blob.bytes()) {}

  void read(std::span<std::byte> bytes) { std::ranges::copy(take(bytes.size()), bytes.begin()); }

  // An array, which is valid as long as the blob is.
  template <class T>
  std::span<const T> view_array() {
    const auto count = next<size_t>();
    return {reinterpret_cast<const T*>(take(count * sizeof(T)).data()), count};
  }

 private:
  std::span<const std::byte> take(size_t count);

  std::span<const std::byte> rest_;
};

}  // namespace pgp::engine
