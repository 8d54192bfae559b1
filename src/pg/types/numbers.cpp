#include "pg/types/numbers.h"

#include <bit>

namespace pgp::pg {
namespace {

// Both of pgvector's types are a two-byte count, two unused bytes and the elements.
constexpr size_t kVectorHeader = 4;

// Only a superuser can make a base type, so the name can be trusted. Empty for other types.
std::string base_type_name(Oid type) {
  return guarded([&] {
    HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
    if (tuple == nullptr) elog(ERROR, "cache lookup failed for type %u", type);
    const auto* form = reinterpret_cast<Form_pg_type>(GETSTRUCT(tuple));
    const bool is_base = form->typtype == TYPTYPE_BASE && form->typlen == -1;
    const char* name = pstrdup(is_base ? NameStr(form->typname) : "");
    ReleaseSysCache(tuple);
    return name;
  });
}

// Moving the bits into place and rescaling is right for subnormals too. pgvector stores no NaN and
// no infinity.
float from_half(uint16_t bits) {
  return std::bit_cast<float>((bits & 0x8000U) << 16 | (bits & 0x7fffU) << 13) * 0x1p112F;
}

template <class Stored, class T, class Convert>
cpu::NumberSummary convert(const NumberRun& run, T* to, const Convert& number_of) {
  constexpr size_t kChunk = 256;
  cpu::NumberSummary summary;
  for (size_t done = 0; done < run.count; done += kChunk) {
    std::array<T, kChunk> numbers;
    const size_t count = std::min(kChunk, run.count - done);
    for (size_t i = 0; i < count; ++i) {
      const auto stored = load_unaligned<Stored>(run.packed + (done + i) * sizeof(Stored));
      numbers[i] = static_cast<T>(number_of(stored));
    }
    summary.merge(cpu::copy_numbers(to + done, numbers.data(), count));
  }
  return summary;
}

template <class Stored, class T>
cpu::NumberSummary copy_packed(const NumberRun& run, T* to) {
  if constexpr (std::is_same_v<Stored, T>) {
    return cpu::copy_numbers(to, run.packed, run.count);
  } else {
    return convert<Stored>(run, to, std::identity());
  }
}

}  // namespace

std::optional<NumberColumn::Element> NumberColumn::element_of(Oid type) {
  switch (type) {
    case FLOAT4OID:
      return Element::kFloat;
    case FLOAT8OID:
      return Element::kDouble;
    case INT2OID:
      return Element::kInt16;
    case INT4OID:
      return Element::kInt32;
    case INT8OID:
      return Element::kInt64;
    case NUMERICOID:
      return Element::kNumeric;
    default:
      return std::nullopt;
  }
}

std::optional<NumberColumn> NumberColumn::of(const ValueType& type) {
  if (const auto element = element_of(type.oid)) return {{*element, Shape::kScalar, type.storage}};
  if (const std::optional<ValueType> member = type.element()) {
    const auto element = element_of(member->oid);
    if (!element) return std::nullopt;
    return {{*element, Shape::kArray, member->storage}};
  }
  const std::string name = base_type_name(type.oid);
  if (name == "vector") return {{Element::kFloat, Shape::kVector, {.length = 4}}};
  if (name == "halfvec") return {{Element::kHalf, Shape::kVector, {.length = 2}}};
  return std::nullopt;
}

double NumberColumn::from_numeric(Datum value) {
  return guarded(
      [&] { return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value)); });
}

NumberRun NumberColumn::open(Datum value) const {
  if (shape_ == Shape::kArray) {
    const ArrayView array(value);
    const bool is_packed = element_ != Element::kNumeric && !array.has_nulls();
    return {array, is_packed ? array.data() : nullptr, array.size()};
  }
  const std::string_view bytes = varlena_bytes(value);
  const size_t count = bytes.size() < kVectorHeader ? 0 : load_unaligned<uint16_t>(bytes.data());
  if (bytes.size() != kVectorHeader + count * storage_.length) {
    throw Error(ErrorCode::kBadValue, "a vector is not stored as pgvector stores one",
                "Cast the column to real[].");
  }
  return {std::nullopt, bytes.data() + kVectorHeader, count};
}

template <class T>
cpu::NumberSummary NumberColumn::copy(const NumberRun& run, T* to) const {
  if (run.packed == nullptr && run.array) {
    cpu::NumberSummary summary;
    run.array->for_each(storage_, [&](Datum value, bool is_null) {
      *to = is_null ? NAN : static_cast<T>(number(value));
      if (!is_null) note_number(summary, *to);
      ++to;
    });
    return summary;
  }
  switch (element_) {
    case Element::kHalf:
      return convert<uint16_t>(run, to, from_half);
    case Element::kFloat:
      return copy_packed<float>(run, to);
    case Element::kInt16:
      return copy_packed<int16_t>(run, to);
    case Element::kInt32:
      return copy_packed<int32_t>(run, to);
    case Element::kInt64:
      return copy_packed<int64_t>(run, to);
    default:
      return copy_packed<double>(run, to);
  }
}

template cpu::NumberSummary NumberColumn::copy(const NumberRun&, float*) const;
template cpu::NumberSummary NumberColumn::copy(const NumberRun&, double*) const;

void NumberColumn::copy_in_chunks(const NumberRun& run, double* to,
                                  FunctionRef<void()> check) const {
  constexpr size_t kChunk = 4096;
  size_t done = 0;
  if (run.packed == nullptr && run.array) {
    return run.array->for_each(storage_, [&](Datum value, bool is_null) {
      to[done] = is_null ? NAN : number(value);
      if (++done % kChunk == 0) check();
    });
  }
  for (; done < run.count; done += kChunk) {
    if (done > 0) check();
    copy({std::nullopt, run.packed + done * storage_.length, std::min(kChunk, run.count - done)},
         to + done);
  }
}

}  // namespace pgp::pg
