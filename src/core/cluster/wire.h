// The text in which a coordinator and its shards talk.
//
// PL/Proxy carries text, and converts it between the servers' encodings. So a number is ASCII, five
// bits to a character, and a string has an end mark and no length.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/exec/call.h"
#include "core/memory/buffer.h"

namespace pgp::cluster {

// Items or events, as text.
using Items = Vector<std::string>;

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
  void check();

  Call* call_;
  Buffer<char> bytes_;
  Buffer<Code> previous_;
  size_t next_check_ = 0;
};

// Anybody may send a shard a message, so each method throws 22023 for one that no Writer made.
class Reader {
 public:
  Reader(Call& call, std::string_view message);

  bool done() const { return rest_.empty(); }
  uint64_t number(uint64_t most = UINT64_MAX);
  bool flag() { return number(1) == 1; }
  std::string text();
  Items items();
  // Not empty, with codes below `items`. Valid until the next one is read.
  std::span<const Code> pattern(size_t items);

 private:
  void check();
  char next();

  Call* call_;
  std::string_view rest_;
  Buffer<Code> pattern_;
  size_t rest_at_check_ = SIZE_MAX;
};

}  // namespace pgp::cluster
