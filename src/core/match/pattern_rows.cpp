#include "core/match/pattern_rows.h"

namespace pgp::match {

void pack_bits(std::span<const double> values, BitWord* words) {
  std::fill_n(words, words_for(values.size()), 0);
  auto* bytes = reinterpret_cast<uint8_t*>(words);
  for (size_t i = 0; i < values.size(); ++i) bytes[i / 8] |= (values[i] != 0 ? 0x80 : 0) >> i % 8;
}

void unpack_bits(const void* packed, std::span<double> values) {
  const auto* bytes = static_cast<const uint8_t*>(packed);
  for (size_t i = 0; i < values.size(); ++i) values[i] = bytes[i / 8] >> (7 - i % 8) & 1;
}

void unpack_row(const Rows& rows, size_t row, double* values) {
  if (rows.is_packed) return unpack_bits(rows.words(row), {values, rows.width});
  for (size_t i = 0; i < rows.width; ++i) values[i] = rows.number(row, i);
}

PatternRows::PatternRows(Metric metric, std::span<const double> patterns, size_t width)
    : rows_(one_row(patterns.first(width))) {
  rows_.count = patterns.size() / width;
  if (!info_of(metric).takes_bits()) return;
  words_.resize(rows_.count * words_for(width));
  for (size_t i = 0; i < rows_.count; ++i) {
    pack_bits(patterns.subspan(i * width, width), &words_[i * words_for(width)]);
  }
  rows_.values = words_.data();
  rows_.is_double = false;
  rows_.is_packed = true;
}

}  // namespace pgp::match
