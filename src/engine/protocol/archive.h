// Plain data as bytes. Both sides are of one build, so nothing is tagged or converted.
//
// Numbers, enums, strings, optionals, vectors, Buffers and structs of them need no code. A class
// with private members has `save(Archive&) const` and `load(Archive&)`, which call put() and get().
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "core/memory/buffer.h"

namespace pgp::engine {

// The fields of a plain struct, so that no list of them has to be kept beside it.
inline constexpr size_t kMostFields = 12;

struct AnyField {
  template <class T>
  operator T() const&;  // NOLINT(google-explicit-constructor)
};

template <size_t>
using AnyFieldAt = AnyField;

template <class T, size_t... kPlaces>
constexpr bool takes_initializers(std::index_sequence<kPlaces...> /*places*/) {
  return requires { T{AnyFieldAt<kPlaces>{}...}; };
}

// The most values that T{...} accepts.
template <class T, size_t kCount = kMostFields>
constexpr size_t field_count() {
  if constexpr (kCount == 0 || takes_initializers<T>(std::make_index_sequence<kCount>())) {
    return kCount;
  } else {
    return field_count<T, kCount - 1>();
  }
}

#define PGP_TIE_FIELDS(count, ...)   \
  if constexpr (kCount == (count)) { \
    auto& [__VA_ARGS__] = value;     \
    return std::tie(__VA_ARGS__);    \
  }

// References to the fields of an aggregate that has no base class and no C array.
template <class T>
auto fields_of(T& value) {
  constexpr size_t kCount = field_count<std::remove_const_t<T>>();
  if constexpr (kCount == 0) return std::tie();
  PGP_TIE_FIELDS(1, a)
  PGP_TIE_FIELDS(2, a, b)
  PGP_TIE_FIELDS(3, a, b, c)
  PGP_TIE_FIELDS(4, a, b, c, d)
  PGP_TIE_FIELDS(5, a, b, c, d, e)
  PGP_TIE_FIELDS(6, a, b, c, d, e, f)
  PGP_TIE_FIELDS(7, a, b, c, d, e, f, g)
  PGP_TIE_FIELDS(8, a, b, c, d, e, f, g, h)
  PGP_TIE_FIELDS(9, a, b, c, d, e, f, g, h, i)
  PGP_TIE_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  PGP_TIE_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  PGP_TIE_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
}

#undef PGP_TIE_FIELDS

// Bytes or a job that no backend of this build would send.
class Malformed : public std::runtime_error {
 public:
  Malformed() : std::runtime_error("the pg_patterns engine got a malformed request") {}
};

inline void require(bool is_well_formed) {
  if (!is_well_formed) throw Malformed();
}

// GCC and Clang print an enumerator by its name, and any other value as a number, as in "(Kind)7".
template <auto kValue>
constexpr bool is_enumerator() {
  const std::string_view signature = __PRETTY_FUNCTION__;
  const char before_digits = signature[signature.find_last_not_of("0123456789]")];
  return before_digits != ')' && before_digits != ' ';
}

// A bit for each enumerator's value. The values of an enum in a message must lie from 0 to 62.
template <class Enum, size_t... kNumbers>
constexpr uint64_t enumerator_bits(std::index_sequence<kNumbers...> /*numbers*/) {
  return ((uint64_t{is_enumerator<static_cast<Enum>(kNumbers)>()} << kNumbers) | ...);
}

// Strings and vectors count against no memory limit. What grows with the data is a Buffer.
inline constexpr size_t kLongestPlainList = kMiB;

template <class T, template <class...> class Template>
inline constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

template <class T>
concept Bytewise = std::is_arithmetic_v<T> || std::is_enum_v<T> ||
    std::is_same_v<T, std::array<uint8_t, sizeof(T)>>;

// `Archive` has write(std::span<const std::byte>).
template <class Archive>
class Writer {
 public:
  template <class... Values>
  void put(const Values&... values) {
    (put_one(values), ...);
  }

  // The reader gets these values as a Buffer.
  template <class T>
  void put_array(std::span<const T> values) {
    put(values.size());
    archive().write(std::as_bytes(values));
  }

  // For all the bytes of a Buffer. An archive may hide this default.
  void write_buffer(std::span<const std::byte> bytes) { archive().write(bytes); }

 private:
  Archive& archive() { return static_cast<Archive&>(*this); }

  template <class T>
  void put_one(const T& value) {
    if constexpr (Bytewise<T>) {
      archive().write(std::as_bytes(std::span(&value, 1)));
    } else if constexpr (kIs<T, Buffer>) {
      put(value.size());
      archive().write_buffer(std::as_bytes(std::span(value)));
    } else if constexpr (std::is_same_v<T, std::string>) {
      put_array(std::span<const char>(value));
    } else if constexpr (kIs<T, std::optional> || kIs<T, std::shared_ptr>) {
      put(static_cast<bool>(value));
      if (value) put(*value);
    } else if constexpr (kIs<T, std::vector>) {
      put(value.size());
      for (const auto& element : value) put(element);
    } else if constexpr (kIs<T, std::pair>) {
      put(value.first, value.second);
    } else if constexpr (requires { value.save(archive()); }) {
      value.save(archive());
    } else {
      std::apply([this](const auto&... fields) { this->put(fields...); }, fields_of(value));
    }
  }
};

// `Archive` has read(std::span<std::byte>), which is called with the sizes that were written.
template <class Archive>
class Reader {
 public:
  template <class... Values>
  void get(Values&... values) {
    (get_one(values), ...);
  }

  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }

 private:
  Archive& archive() { return static_cast<Archive&>(*this); }

  template <class T>
  void get_one(T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      value = next<uint8_t>() != 0;
    } else if constexpr (std::is_enum_v<T>) {
      constexpr uint64_t kEnumerators = enumerator_bits<T>(std::make_index_sequence<64>());
      static_assert(kEnumerators != 0 && kEnumerators >> 63 == 0);
      const auto number = next<std::make_unsigned_t<T>>();
      require(number < 64 && (kEnumerators >> number & 1) != 0);
      value = static_cast<T>(number);
    } else if constexpr (Bytewise<T>) {
      archive().read(std::as_writable_bytes(std::span(&value, 1)));
    } else if constexpr (kIs<T, Buffer> || std::is_same_v<T, std::string>) {
      value.resize(next_size<T>());
      archive().read(std::as_writable_bytes(std::span(value.data(), value.size())));
    } else if constexpr (kIs<T, std::optional>) {
      value.reset();
      if (next<bool>()) value = next<typename T::value_type>();
    } else if constexpr (kIs<T, std::shared_ptr>) {
      value = next<bool>() ? std::make_shared<typename T::element_type>() : nullptr;
      if (value) get(*value);
    } else if constexpr (kIs<T, std::vector>) {
      value.clear();
      for (size_t left = next_size<T>(); left > 0; --left) get(value.emplace_back());
    } else if constexpr (kIs<T, std::pair>) {
      get(value.first, value.second);
    } else if constexpr (requires { value.load(archive()); }) {
      value.load(archive());
    } else {
      std::apply([this](auto&... fields) { this->get(fields...); }, fields_of(value));
    }
  }

  template <class List>
  size_t next_size() {
    const auto size = next<size_t>();
    require(kIs<List, Buffer> || size <= kLongestPlainList);
    return size;
  }
};

}  // namespace pgp::engine
