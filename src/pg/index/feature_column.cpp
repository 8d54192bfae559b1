#include "pg/index/feature_column.h"

#include "core/match/feature_table.h"
#include "pg/reader/feature_writer.h"

namespace pgp::pg {

std::optional<FeatureColumn> FeatureColumn::of(Oid type) {
  if (type == BITOID) return FeatureColumn(std::nullopt);
  const ValueType described = ValueType::of(type, InvalidOid);
  const std::optional<NumberColumn> column = NumberColumn::of(described);
  const bool is_vector = column && !column->is_scalar() && !described.element();
  if (!is_vector && type != FLOAT4ARRAYOID && type != FLOAT8ARRAYOID) return std::nullopt;
  return FeatureColumn(column);
}

match::Rows FeatureColumn::shape(size_t width) const {
  return {.width = static_cast<uint32_t>(width),
          .is_double = numbers_ && !numbers_->fits_real(),
          .is_packed = holds_bits()};
}

NumberRun FeatureColumn::open(Datum value) const {
  if (numbers_) return numbers_->open(value);
  const BitRun bits = open_bit_string(value);
  return {std::nullopt, bits.bytes, bits.count};
}

void FeatureColumn::write_pattern(const NumberRun& run, double* to) const {
  if (numbers_) {
    numbers_->copy(run, to);
  } else {
    match::unpack_bits(run.packed, {to, run.count});
  }
}

cpu::NumberSummary FeatureColumn::write_row(const NumberRun& run, void* to) const {
  if (numbers_) {
    return numbers_->fits_real() ? numbers_->copy(run, static_cast<float*>(to))
                                 : numbers_->copy(run, static_cast<double*>(to));
  }
  std::memset(to, 0, shape(run.count).value_bytes());
  std::memcpy(to, run.packed, stored_bytes(run.count));
  return {};
}

}  // namespace pgp::pg
