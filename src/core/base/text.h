// Building messages.
#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <span>
#include <string>
#include <type_traits>

namespace pgp {

template <class Part>
void append_text(std::string& text, const Part& part) {
  if constexpr (std::is_arithmetic_v<Part> && !std::is_same_v<Part, char>) {
    if constexpr (std::is_floating_point_v<Part>) {
      if (!std::isfinite(part)) {
        text += std::isnan(part) ? "NaN" : (part < 0 ? "-Infinity" : "Infinity");
        return;
      }
    }
    std::array<char, 32> digits{};
    text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), part).ptr);
  } else {
    text += part;
  }
}

// Joins strings and numbers. Floats are spelled as PostgreSQL spells them.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append_text(text, parts), ...);
  return text;
}

// An amount of memory, rounded up, in a form that SET accepts.
inline std::string size_text(size_t bytes) {
  const size_t kilobytes = bytes / 1024 + (bytes % 1024 != 0 ? 1 : 0);
  return kilobytes < 10240 ? concat(kilobytes, "kB") : concat((kilobytes + 1023) / 1024, "MB");
}

// Joins the texts as in "a, b, c".
inline std::string comma_list(std::span<const std::string> texts) {
  std::string list;
  for (const std::string& text : texts) list += (list.empty() ? "" : ", ") + text;
  return list;
}

}  // namespace pgp
