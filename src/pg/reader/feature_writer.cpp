#include "pg/reader/feature_writer.h"

#include <endian.h>

#include <bit>
#include <cfloat>

#include "core/base/prefetch.h"
#include "pg/types/numbers.h"

namespace pgp::pg {
namespace {

// Prefetches a column's next values. The rows of a page lie at equal distances, but run backwards,
// which hides them from the processor's own reading ahead.
class ReadAhead {
 public:
  void follow(Datum value) {
    const uintptr_t step = value - std::exchange(last_, value);
    if (-step < BLCKSZ) {
      row_bytes_ = -step;
    } else {
      pages_are_adjacent_ = step < 2 * uintptr_t{BLCKSZ};
    }
    prefetch_bytes(value - row_bytes_, row_bytes_);
    // One row ahead is too little to hide a trip to memory.
    if (pages_are_adjacent_) prefetch_bytes<Need::kLater>(value + BLCKSZ, row_bytes_);
  }

 private:
  Datum last_ = 0;
  size_t row_bytes_ = 0;
  bool pages_are_adjacent_ = false;
};

bool fits_double(int64_t number) {
  const uint64_t size = number < 0 ? 0 - static_cast<uint64_t>(number) : number;
  return std::countl_zero(size) + std::countr_zero(size) >= 64 - DBL_MANT_DIG;
}

// Reads those of the columns from `first` on that hold numbers.
class NumberWriter : public FeatureWriter {
 public:
  NumberWriter(std::span<const ValueType> columns, size_t first) {
    for (size_t index = first; index < columns.size(); ++index) {
      const std::optional<NumberColumn> column = NumberColumn::of(columns[index]);
      if (!column) continue;
      columns_.push_back({index, *column, column->is_scalar() ? std::optional(1) : std::nullopt});
      shape_.is_double = shape_.is_double || !column->fits_real();
      watches_bigints_ = watches_bigints_ || column->holds_bigints();
      unknown_widths_ += column->is_scalar() ? 0 : 1;
    }
  }

  void open(const Datum* values, const bool* nulls) override {
    values_ = values;
    nulls_ = nulls;
    size_t width = 0;
    bool has_null_column = false;
    has_null_element_ = false;
    for (Source& source : columns_) {
      has_null_column |= nulls[source.index];
      if (source.column.is_scalar() || nulls[source.index]) {
        width += source.known_width.value_or(0);
        continue;
      }
      source.run = source.column.open(values[source.index]);
      width += source.run.count;
      source.read_ahead.follow(values[source.index]);
      has_null_element_ |= source.run.array && source.run.array->has_nulls();
    }
    width_ = width;
    has_null_column_ = has_null_column;
  }

  cpu::NumberSummary write(match::FeatureTable& table) const override {
    return table.is_double ? write_as(table.next_numbers<double>())
                           : write_as(table.next_numbers<float>());
  }

  std::optional<size_t> first_rounded_bigint() override {
    return watches_bigints_ ? find_rounded_bigint() : std::nullopt;
  }

  void learn_widths(FunctionRef<void(size_t, size_t)> grow) override {
    size_t position = 0;
    for (size_t i = 0; unknown_widths_ > 0 && i < columns_.size(); ++i) {
      Source& source = columns_[i];
      if (!source.known_width && !nulls_[source.index]) {
        source.known_width = source.run.count;
        --unknown_widths_;
        grow(position, source.run.count);
      }
      position += source.known_width.value_or(0);
    }
  }

  std::vector<std::optional<size_t>> known_widths() const override {
    std::vector<std::optional<size_t>> widths;
    widths.reserve(columns_.size());
    for (const Source& source : columns_) widths.push_back(source.known_width);
    return widths;
  }

  std::vector<match::NumberType> number_types() const override {
    std::vector<match::NumberType> types;
    for (const Source& source : columns_) {
      types.insert(types.end(), source.known_width.value_or(0), source.column.number_type());
    }
    return types;
  }

 private:
  struct Source {
    size_t index;
    NumberColumn column;
    std::optional<size_t> known_width;
    NumberRun run{};
    ReadAhead read_ahead{};
  };

  template <class T>
  cpu::NumberSummary write_as(T* to) const {
    cpu::NumberSummary summary;
    for (const Source& source : columns_) {
      if (nulls_[source.index]) {
        to = std::fill_n(to, source.known_width.value_or(0), NAN);
      } else if (source.column.is_scalar()) {
        const double number = source.column.number(values_[source.index]);
        note_number(summary, number);
        *to++ = static_cast<T>(number);
      } else {
        summary.merge(source.column.copy(source.run, to));
        to += source.run.count;
      }
    }
    return summary;
  }

  std::optional<size_t> find_rounded_bigint() {
    for (const Source& source : columns_) {
      if (!source.column.holds_bigints() || nulls_[source.index]) continue;
      bool fits = true;
      if (source.run.array) {
        source.run.array->for_each({sizeof(int64), true, TYPALIGN_DOUBLE}, [&](Datum value, bool) {
          fits = fits && fits_double(DatumGetInt64(value));
        });
      } else {
        fits = fits_double(DatumGetInt64(values_[source.index]));
      }
      if (fits) continue;
      watches_bigints_ = false;
      return source.index;
    }
    return std::nullopt;
  }

  std::vector<Source> columns_;
  bool watches_bigints_ = false;
  size_t unknown_widths_ = 0;
  const Datum* values_ = nullptr;
  const bool* nulls_ = nullptr;
};

// Appends bits to a row that begins as zeros.
class BitPacker {
 public:
  explicit BitPacker(match::BitWord* words) : bytes_(reinterpret_cast<uint8_t*>(words)) {}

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

// A row with a NULL anywhere takes no part. So all columns count as one, which is then NULL.
class BitWriter : public FeatureWriter {
 public:
  BitWriter(std::span<const ValueType> columns, size_t first) {
    shape_.is_packed = true;
    for (size_t index = first; index < columns.size(); ++index) {
      if (const auto column = bit_column_of(columns[index])) columns_.push_back({index, *column});
    }
  }

  void open(const Datum* values, const bool* nulls) override {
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

  cpu::NumberSummary write(match::FeatureTable& table) const override {
    auto* words = table.next_numbers<match::BitWord>();
    std::fill_n(words, match::words_for(width_), 0);
    BitPacker writer(words);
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

  void learn_widths(FunctionRef<void(size_t, size_t)> grow) override {
    if (known_width_ || has_null_column_) return;
    known_width_ = width_;
    grow(0, width_);
  }

  std::vector<std::optional<size_t>> known_widths() const override { return {known_width_}; }

 private:
  struct Source {
    size_t index;
    BitColumn column;
    BitRun run{};  // of booleans, a byte for each
  };

  std::vector<Source> columns_;
  std::optional<size_t> known_width_;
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

std::unique_ptr<FeatureWriter> FeatureWriter::make(std::span<const ValueType> columns, size_t first,
                                                   bool are_bits) {
  if (are_bits) return std::make_unique<BitWriter>(columns, first);
  return std::make_unique<NumberWriter>(columns, first);
}

}  // namespace pgp::pg
