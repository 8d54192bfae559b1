#include "pg/functions/match/number_decoder.h"

#include <bit>
#include <cfloat>

namespace pgp::pg {
namespace {

bool fits_double(int64_t number) {
  const uint64_t size = number < 0 ? 0 - static_cast<uint64_t>(number) : number;
  return std::countl_zero(size) + std::countr_zero(size) >= 64 - DBL_MANT_DIG;
}

}  // namespace

NumberDecoder::NumberDecoder(std::span<const ValueType> columns, size_t first) {
  for (size_t index = first; index < columns.size(); ++index) {
    const std::optional<NumberColumn> column = NumberColumn::of(columns[index]);
    if (!column) continue;
    columns_.push_back({index, *column, column->is_scalar() ? std::optional(1) : std::nullopt});
    shape_.is_double = shape_.is_double || !column->fits_real();
    watches_bigints_ = watches_bigints_ || column->holds_bigints();
    unknown_widths_ += column->is_scalar() ? 0 : 1;
  }
}

void NumberDecoder::open(const Datum* values, const bool* nulls) {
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

template <class T>
cpu::NumberSummary NumberDecoder::write_as(T* to) const {
  cpu::NumberSummary facts;
  for (const Source& source : columns_) {
    if (nulls_[source.index]) {
      to = std::fill_n(to, source.known_width.value_or(0), NAN);
    } else if (source.column.is_scalar()) {
      const double number = source.column.number(values_[source.index]);
      note_number(facts, number);
      *to++ = static_cast<T>(number);
    } else {
      facts.merge(source.column.copy(source.run, to));
      to += source.run.count;
    }
  }
  return facts;
}

cpu::NumberSummary NumberDecoder::write(match::FeatureTable& table) const {
  return table.is_double ? write_as(table.next_numbers<double>())
                         : write_as(table.next_numbers<float>());
}

std::optional<size_t> NumberDecoder::find_rounded_bigint() {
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

std::vector<match::NumberType> NumberDecoder::number_types() const {
  std::vector<match::NumberType> types;
  for (const Source& source : columns_) {
    types.insert(types.end(), source.known_width.value_or(0), source.column.number_type());
  }
  return types;
}

void NumberDecoder::learn_widths(FunctionRef<void(size_t, size_t)> grow) {
  size_t place = 0;
  for (size_t i = 0; unknown_widths_ > 0 && i < columns_.size(); ++i) {
    Source& source = columns_[i];
    if (!source.known_width && !nulls_[source.index]) {
      source.known_width = source.run.count;
      --unknown_widths_;
      grow(place, source.run.count);
    }
    place += source.known_width.value_or(0);
  }
}

std::vector<std::optional<size_t>> NumberDecoder::known_widths() const {
  std::vector<std::optional<size_t>> widths;
  widths.reserve(columns_.size());
  for (const Source& source : columns_) widths.push_back(source.known_width);
  return widths;
}

}  // namespace pgp::pg
