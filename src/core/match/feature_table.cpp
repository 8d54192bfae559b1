#include "core/match/feature_table.h"

#include <cstring>
#include <limits>

#include "core/base/error.h"

namespace pgp::match {
namespace {

template <class T>
void widen_rows(Call& call, T* values, size_t rows, size_t width, size_t column, size_t added) {
  for (size_t row = rows; row-- > 0;) {
    call.check();
    const T* from = values + row * width;
    T* to = values + row * (width + added);
    std::memmove(to + column + added, from + column, (width - column) * sizeof(T));
    std::memmove(to, from, column * sizeof(T));
    std::fill_n(to + column, added, std::numeric_limits<T>::quiet_NaN());
  }
}

}  // namespace

Rows FeatureTable::rows() const {
  return {.values = values_.data(),
          .codes = codes.data(),
          .ids = ids.data(),
          .outcomes = outcomes.empty() ? nullptr : outcomes.data(),
          .count = count(),
          .width = width,
          .nominals = static_cast<uint32_t>(cardinalities.size()),
          .is_double = is_double};
}

size_t FeatureTable::bytes() const {
  return values_.bytes() + ids.bytes() + outcomes.bytes() + codes.bytes();
}

void FeatureTable::add_row(int64_t id) {
  if (count() == kMaxRows) [[unlikely]] {
    throw Error(ErrorCode::kLimitExceeded, concat("the input has more than ", kMaxRows, " rows"),
                "Search it in parts.");
  }
  ids.push_back(id);
}

std::unique_ptr<FeatureTable> FeatureTable::copy(Call& call) const {
  auto made = std::make_unique<FeatureTable>();
  made->is_double = is_double;
  made->width = width;
  made->number_types = number_types;
  made->cardinalities = cardinalities;
  made->incomplete_rows = incomplete_rows;
  const auto duplicate = [&]<class T>(Buffer<T>& to, const Buffer<T>& from) {
    to.resize(from.size());
    call.parallel_ranges(from.size(), kMiB, [&](size_t begin, size_t end, unsigned) {
      std::copy(from.begin() + begin, from.begin() + end, to.begin() + begin);
    });
  };
  duplicate(made->values_, values_);
  duplicate(made->ids, ids);
  duplicate(made->outcomes, outcomes);
  duplicate(made->codes, codes);
  return made;
}

void FeatureTable::shrink_to_fit() {
  values_.shrink_to_fit();
  ids.shrink_to_fit();
  outcomes.shrink_to_fit();
  codes.shrink_to_fit();
}

void FeatureTable::clear_rows() {
  ids.clear();
  outcomes.clear();
  codes.clear();
  incomplete_rows = 0;
}

void FeatureTable::insert_missing(Call& call, size_t column, size_t added) {
  const size_t old_width = std::exchange(width, width + added);
  if (!number_types.empty()) {
    number_types.insert(number_types.begin() + static_cast<ptrdiff_t>(column), added,
                        NumberType::kExact);
  }
  values_.resize(count() * rows().value_bytes() + kPadding);
  if (is_double) {
    widen_rows(call, reinterpret_cast<double*>(values_.data()), count(), old_width, column, added);
  } else {
    widen_rows(call, reinterpret_cast<float*>(values_.data()), count(), old_width, column, added);
  }
}

}  // namespace pgp::match
