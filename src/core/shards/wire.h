// The text in which a coordinator and its shards talk.
//
// PL/Proxy carries text, and converts it between the servers' encodings. So a number is ASCII, five
// bits to a character, and a string has an end mark and no length.
#pragma once

#include <span>
#include <string_view>

#include "core/base/error.h"
#include "core/exec/call.h"
#include "core/shards/items.h"

namespace pgp::shards {

// In base64, such a message still fits in one value of PostgreSQL's.
inline constexpr size_t kLongestMessage = 512 * kMiB;

// Throws 54000 if a message of this size is too long to send.
void check_message_size(size_t bytes);
// A 22023.
Error malformed_message();

// Checks the call once in so many steps of work. A pattern of a few bytes can mean a million.
class Pacer {
 public:
  explicit Pacer(Call& call) : call_(&call) {}

  void step(size_t steps = 1) {
    unchecked_ += steps;
    if (unchecked_ < kStepsPerCheck) return;
    unchecked_ = 0;
    call_->check();
  }

 private:
  static constexpr size_t kStepsPerCheck = 1024;

  Call* call_;
  size_t unchecked_ = 0;
};

// A message begins with the version of its format. Throws 54000 if it grows too long to send.
class Writer {
 public:
  explicit Writer(Call& call);

  void number(uint64_t value);
  void flag(bool value) { number(value ? 1 : 0); }
  void text(std::string_view value);
  void items(const Items& values);
  // Leaves out the codes that it begins with in common with the pattern before.
  void pattern(std::span<const Code> codes);

  std::string_view view() const { return {bytes_.data(), bytes_.size()}; }

 private:
  Pacer pacer_;
  Buffer<char> bytes_;
  Buffer<Code> previous_;
};

// Anybody may send a shard a message, so each method throws 22023 for one that no Writer made.
class Reader {
 public:
  Reader(Call& call, std::string_view message);

  bool done() const { return rest_.empty(); }
  uint64_t number(uint64_t most = UINT64_MAX);
  bool flag() { return number(1) == 1; }
  // Valid until the next is read.
  std::string_view text();
  Items items();
  // Not empty, with codes below `items`. Valid until the next is read.
  std::span<const Code> pattern(size_t items);

 private:
  char next();

  Pacer pacer_;
  std::string_view rest_;
  Buffer<Code> pattern_;
  Buffer<char> text_;
};

}  // namespace pgp::shards
