#include "pg/functions/match/bit_decoder.h"

#include <endian.h>

namespace pgp::pg {
namespace {

// Appends bits to a row that begins as zeros.
class BitWriter {
 public:
  explicit BitWriter(match::BitWord* words) : bytes_(reinterpret_cast<uint8_t*>(words)) {}

  void add_packed(const BitRun& run) {
    const size_t whole = run.count / 8;
    if (size_ % 8 == 0) {
      std::memcpy(bytes_ + size_ / 8, run.bytes, whole);
      size_ += 8 * whole;
    } else {
      for (size_t i = 0; i < whole; ++i) add(run.bytes[i], 8);
    }
    if (const size_t rest = run.count % 8; rest > 0) add(run.bytes[whole] & 0xff00 >> rest, rest);
  }

  void add_booleans(const BitRun& run) {
    // Moves the lowest bit of each of eight bytes into the highest byte, the first on top.
    constexpr uint64_t kGather = 0x8040'2010'0804'0201;
    size_t i = 0;
    for (; i + 8 <= run.count; i += 8) {
      add(le64toh(load_unaligned<uint64_t>(run.bytes + i)) * kGather >> 56, 8);
    }
    for (; i < run.count; ++i) add(run.bytes[i] != 0 ? 0x80 : 0, 1);
  }

 private:
  // The highest `count` bits of `byte`, whose others are zeros.
  void add(uint8_t byte, size_t count) {
    const size_t used = size_ % 8;
    bytes_[size_ / 8] |= byte >> used;
    if (used + count > 8) bytes_[size_ / 8 + 1] = byte << (8 - used);
    size_ += count;
  }

  uint8_t* bytes_;
  size_t size_ = 0;
};

}  // namespace

std::optional<BitColumn> bit_column_of(const ValueType& type) {
  if (type.oid == BITOID || type.oid == VARBITOID) return BitColumn::kBitString;
  if (type.oid == BYTEAOID) return BitColumn::kBytes;
  if (type.oid == BOOLOID) return BitColumn::kBoolean;
  const std::optional<ValueType> element = type.element();
  return element && element->oid == BOOLOID ? std::optional(BitColumn::kBooleans) : std::nullopt;
}

BitRun open_bit_string(Datum value) {
  const char* stored = varlena_bytes(value).data();
  return {stored + sizeof(int32), static_cast<size_t>(load_unaligned<int32>(stored))};
}

BitDecoder::BitDecoder(std::span<const ValueType> columns, size_t first) {
  shape_.is_packed = true;
  for (size_t index = first; index < columns.size(); ++index) {
    if (const auto column = bit_column_of(columns[index])) columns_.push_back({index, *column});
  }
}

void BitDecoder::open(const Datum* values, const bool* nulls) {
  width_ = 0;
  has_null_column_ = false;
  for (Source& source : columns_) {
    const Datum value = values[source.index];
    if (nulls[source.index]) {
      has_null_column_ = true;
    } else if (source.column == BitColumn::kBitString) {
      source.run = open_bit_string(value);
    } else if (source.column == BitColumn::kBytes) {
      const std::string_view bytes = varlena_bytes(value);
      source.run = {bytes.data(), 8 * bytes.size()};
    } else if (source.column == BitColumn::kBoolean) {
      source.run = {DatumGetBool(value) ? "\1" : "", 1};
    } else {
      const ArrayView array(value);
      source.run = {array.data(), array.size()};
      has_null_column_ = array.has_nulls();
    }
    if (has_null_column_) {
      width_ = known_width_.value_or(0);
      return;
    }
    width_ += source.run.count;
  }
}

cpu::NumberSummary BitDecoder::write(match::FeatureTable& table) const {
  auto* words = table.next_numbers<match::BitWord>();
  std::fill_n(words, match::words_for(width_), 0);
  BitWriter writer(words);
  for (size_t i = 0; i < columns_.size() && !has_null_column_; ++i) {
    const Source& source = columns_[i];
    if (source.column == BitColumn::kBitString || source.column == BitColumn::kBytes) {
      writer.add_packed(source.run);
    } else {
      writer.add_booleans(source.run);
    }
  }
  // Zeros are nothing special under these metrics.
  return {.all_zero = false};
}

void BitDecoder::learn_widths(FunctionRef<void(size_t, size_t)> grow) {
  if (known_width_ || has_null_column_) return;
  known_width_ = width_;
  grow(0, width_);
}

}  // namespace pgp::pg
