// Hashing and comparing strings of bytes. Most keys and items have at most 16, and for those a call
// of the C library would cost more than the work.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>

namespace pgp {

template <class T>
T load_unaligned(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

inline constexpr size_t kShortBytes = 16;

// Two words that, with its size, tell a short string from all others.
inline std::array<uint64_t, 2> words_of(std::string_view bytes) {
  const char* first = bytes.data();
  const size_t size = bytes.size();
  if (size >= 8)
    return {load_unaligned<uint64_t>(first), load_unaligned<uint64_t>(first + size - 8)};
  if (size >= 4)
    return {load_unaligned<uint32_t>(first), load_unaligned<uint32_t>(first + size - 4)};
  if (size == 0) return {};
  return {uint64_t{uint8_t(first[0])} << 8 | uint8_t(first[size / 2]), uint8_t(first[size - 1])};
}

inline bool same_bytes(std::string_view left, std::string_view right) {
  if (left.size() != right.size()) return false;
  if (left.size() > kShortBytes) return left == right;
  const auto [one, other] = std::pair(words_of(left), words_of(right));
  return ((one[0] ^ other[0]) | (one[1] ^ other[1])) == 0;
}

// Every bit of `word` reaches the upper half of the result.
inline uint64_t hash_word(uint64_t word) {
  word *= 0x9e3779b97f4a7c15;
  return (word ^ word >> 32) * 0xd6e8feb86659fd93;
}

inline uint64_t hash_bytes(std::string_view bytes) {
  if (bytes.size() > kShortBytes) return std::hash<std::string_view>()(bytes);
  const auto [first, last] = words_of(bytes);
  const uint64_t hash = hash_word(hash_word(first + bytes.size()) ^ last);
  return hash ^ hash >> 32;
}

}  // namespace pgp
