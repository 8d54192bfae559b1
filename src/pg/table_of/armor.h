// Bytes and numbers as ASCII, so that a value of table_of is valid text in every encoding.
//
// Six bits make a character, as in Base64. The characters are the 64 from '0' on, so that eight are
// converted at once without a table: several times as fast as pg_b64_encode().
#pragma once

#include <bit>
#include <cstring>
#include <string_view>

#include "core/base/basics.h"

namespace pgp::pg::armor {

static_assert(std::endian::native == std::endian::little);

inline constexpr size_t kNumberChars = 8;
inline constexpr size_t kNumberBytes = 6;
inline constexpr uint64_t kZeros = 0x3030'3030'3030'3030;

// For a number below 2^48. Returns the end of what it has written.
inline char* put_number(char* to, uint64_t bits) {
  bits = (bits & 0xff'ffff) | (bits & 0xffff'ff00'0000) << 8;
  bits = (bits & 0x0000'0fff'0000'0fff) | (bits & 0x00ff'f000'00ff'f000) << 4;
  bits = (bits & 0x003f'003f'003f'003f) | (bits & 0x0fc0'0fc0'0fc0'0fc0) << 2;
  bits += kZeros;
  std::memcpy(to, &bits, kNumberChars);
  return to + kNumberChars;
}

inline uint64_t take_number(const char*& from) {
  uint64_t bits = 0;
  std::memcpy(&bits, from, kNumberChars);
  from += kNumberChars;
  bits -= kZeros;
  bits = (bits & 0x003f'003f'003f'003f) | (bits & 0x3f00'3f00'3f00'3f00) >> 2;
  bits = (bits & 0x0000'0fff'0000'0fff) | (bits & 0x0fff'0000'0fff'0000) >> 4;
  return (bits & 0xff'ffff) | (bits & 0x00ff'ffff'0000'0000) >> 8;
}

// What put_bytes() writes for so many bytes.
constexpr size_t chars_for(size_t bytes) {
  return kNumberChars * (1 + ceil_div(bytes, kNumberBytes));
}

// Writes the number of bytes, and then those.
inline char* put_bytes(char* to, std::string_view bytes) {
  to = put_number(to, bytes.size());
  for (; bytes.size() >= sizeof(uint64_t); bytes.remove_prefix(kNumberBytes)) {
    uint64_t bits = 0;
    std::memcpy(&bits, bytes.data(), sizeof(bits));
    to = put_number(to, bits);
  }
  while (!bytes.empty()) {
    uint64_t bits = 0;
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&bits), kNumberBytes));
    to = put_number(to, bits);
  }
  return to;
}

// `Bytes` is a container of bytes, whose contents are replaced.
template <class Bytes>
void take_bytes(const char*& from, Bytes& bytes) {
  const size_t size = take_number(from);
  bytes.resize(size + sizeof(uint64_t));
  for (size_t done = 0; done < size; done += kNumberBytes) {
    const uint64_t bits = take_number(from);
    std::memcpy(bytes.data() + done, &bits, sizeof(bits));
  }
  bytes.resize(size);
}

}  // namespace pgp::pg::armor
