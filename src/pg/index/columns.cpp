#include "pg/index/columns.h"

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

FeatureColumn check_columns(Relation relation) {
  const auto wrong_column = [&](int column, const char* wanted) {
    return Error(
        ErrorCode::kWrongColumns,
        concat("column ", column + 1, " of a patterns index must be ", wanted, ", but is of type ",
               ValueType::of(relation->rd_opcintype[column], InvalidOid).name()),
        "Name one column of features first, and then the columns to filter by.");
  };
  const std::optional<FeatureColumn> features = FeatureColumn::of(relation->rd_opcintype[0]);
  if (!features) throw wrong_column(0, "real[], float8[], bit, a vector or a halfvec");
  for (int column = 1; column < IndexRelationGetNumberOfKeyAttributes(relation); ++column) {
    if (!has_own_keys(relation->rd_opcintype[column]) &&
        relation->rd_support[column] == InvalidOid) {
      throw wrong_column(column,
                         "a number, a boolean, an enum, a date, a timestamp, a uuid or text");
    }
  }
  return *features;
}

NewRow::NewRow(Relation relation, const FeatureColumn& features, ItemPointer tid,
               const Datum* values, const bool* nulls)
    : key_bytes_((IndexRelationGetNumberOfKeyAttributes(relation) - 1) * sizeof(Key)) {
  for (int column = 1; column < IndexRelationGetNumberOfKeyAttributes(relation); ++column) {
    keys_[column - 1] = key_of(relation, column, values[column], nulls[column]);
  }
  const NumberRun run = nulls[0] ? NumberRun{} : features.open(values[0]);
  head_.tid = *tid;
  head_.is_incomplete = run.packed == nullptr ? 1 : 0;
  head_.width = run.count;
  if (run.packed != nullptr && features.stores_values(run.count)) {
    numbers_ = {run.packed, features.stored_bytes(run.count)};
  }
}

void NewRow::for_each_chunk(FunctionRef<BlockNumber(std::string_view)> put) const {
  constexpr size_t kRoom = kLargestChunk - sizeof(Chunk);
  const size_t in_first = kRoom - key_bytes_;
  PGAlignedBlock bytes;
  Chunk& chunk = *new (bytes.data) Chunk(head_);
  chunk.next = InvalidBlockNumber;
  for (size_t end = numbers_.size();; end = chunk.offset) {
    chunk.offset = end <= in_first ? 0 : in_first + (end - in_first - 1) / kRoom * kRoom;
    char* place = bytes.data + sizeof(Chunk);
    if (chunk.offset == 0) {
      place = std::copy_n(reinterpret_cast<const char*>(keys_.data()), key_bytes_, place);
    }
    place = std::copy(numbers_.begin() + chunk.offset, numbers_.begin() + end, place);
    const std::string_view whole(bytes.data, place);
    chunk.checksum = checksum_of(whole);
    chunk.next = put(whole);
    if (chunk.offset == 0) return;
  }
}

}  // namespace pgp::pg
