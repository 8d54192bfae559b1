#include "core/match/feature_table.h"

#include <cstring>
#include <limits>

#include "core/exec/loops.h"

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

void check_row_limit(size_t rows) {
  if (rows <= kMaxRows) [[likely]] {
    return;
  }
  throw Error(ErrorCode::kLimitExceeded, concat("the input has more than ", kMaxRows, " rows"),
              "Search it in parts.");
}

}  // namespace

int64_t add_id_image(Buffer<char>& images, std::string_view image) {
  const auto id = static_cast<int64_t>(images.size());
  const uint32_t length = image.size();
  std::memcpy(images.extend(sizeof(length)), &length, sizeof(length));
  images.append(image);
  return id;
}

std::string_view id_image(const Buffer<char>& images, int64_t id) {
  uint32_t length = 0;
  std::memcpy(&length, &images[id], sizeof(length));
  return {&images[id] + sizeof(length), length};
}

Rows FeatureTable::rows() const {
  return {.values = values_.data(),
          .codes = codes.data(),
          .ids = ids.data(),
          .outcomes = outcomes.empty() ? nullptr : outcomes.data(),
          .count = count(),
          .width = width,
          .nominals = static_cast<uint32_t>(cardinalities.size()),
          .is_double = is_double,
          .is_packed = is_packed,
          .are_incomplete = are_incomplete.empty() ? nullptr : are_incomplete.data()};
}

size_t FeatureTable::bytes() const {
  return values_.bytes() + ids.bytes() + id_images.bytes() + outcomes.bytes() + codes.bytes() +
         are_incomplete.bytes();
}

void FeatureTable::add_row(int64_t id) {
  check_row_limit(count() + 1);
  ids.push_back(id);
}

std::byte* FeatureTable::append_but_values(const FeatureTable& more) {
  check_row_limit(count() + more.count());
  const size_t start = values().size();
  const size_t needed = start + more.values().size() + kPadding;
  if (needed > values_.size()) values_.extend(needed - values_.size());
  const auto shift = static_cast<int64_t>(more.id_images.empty() ? 0 : id_images.size());
  id_images.append(more.id_images);
  outcomes.append(more.outcomes);
  codes.append(more.codes);
  are_incomplete.append(more.are_incomplete);
  std::ranges::transform(more.ids, ids.extend(more.count()),
                         [&](int64_t id) { return id + shift; });
  incomplete_rows += more.incomplete_rows;
  return values_.data() + start;
}

bool FeatureTable::is_consistent() const {
  const auto has_image = [&](size_t id) {
    return id < id_images.size() && id_images.size() - id >= sizeof(uint32_t) &&
           id_image(id_images, static_cast<int64_t>(id)).size() <=
               id_images.size() - id - sizeof(uint32_t);
  };
  return width <= kMaxFeatures && (count() == 0 || values_.size() >= values().size() + kPadding) &&
         (number_types.empty() || count() == 0 || number_types.size() == width) &&
         (outcomes.empty() || outcomes.size() == count()) &&
         (are_incomplete.empty() || are_incomplete.size() == count()) &&
         codes.size() == count() * cardinalities.size() &&
         (id_images.empty() || std::ranges::all_of(ids, has_image));
}

std::unique_ptr<FeatureTable> FeatureTable::copy(Call& call) const {
  auto made = std::make_unique<FeatureTable>();
  made->is_double = is_double;
  made->is_packed = is_packed;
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
  duplicate(made->id_images, id_images);
  duplicate(made->outcomes, outcomes);
  duplicate(made->codes, codes);
  duplicate(made->are_incomplete, are_incomplete);
  return made;
}

void FeatureTable::shrink_to_fit() {
  values_.shrink_to_fit();
  ids.shrink_to_fit();
  id_images.shrink_to_fit();
  outcomes.shrink_to_fit();
  codes.shrink_to_fit();
  are_incomplete.shrink_to_fit();
}

void FeatureTable::clear_rows(MemoryBlock for_values) {
  values_.clear(std::move(for_values));
  ids.clear();
  id_images.clear();
  outcomes.clear();
  codes.clear();
  are_incomplete.clear();
  incomplete_rows = 0;
}

void FeatureTable::insert_missing(Call& call, size_t column, size_t added) {
  const size_t old_width = std::exchange(width, width + added);
  if (!number_types.empty()) {
    number_types.insert(number_types.begin() + static_cast<ptrdiff_t>(column), added,
                        NumberType::kExact);
  }
  values_.resize(count() * value_bytes() + kPadding);
  if (is_packed) {
    for_each_chunk(call, std::span(values_),
                   [](std::span<std::byte> chunk) { std::ranges::fill(chunk, std::byte{0}); });
  } else if (is_double) {
    widen_rows(call, reinterpret_cast<double*>(values_.data()), count(), old_width, column, added);
  } else {
    widen_rows(call, reinterpret_cast<float*>(values_.data()), count(), old_width, column, added);
  }
}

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
