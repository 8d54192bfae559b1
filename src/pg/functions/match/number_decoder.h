// The numeric features of one row, side by side, as the next row of a FeatureTable.
#pragma once

#include <span>
#include <vector>

#include "pg/functions/match/feature_decoder.h"
#include "pg/functions/match/numbers.h"
#include "pg/functions/match/read_ahead.h"

namespace pgp::pg {

class NumberDecoder : public FeatureDecoder {
 public:
  // Reads those of the columns from `first` on that hold numbers.
  NumberDecoder(std::span<const ValueType> columns, size_t first);

  void open(const Datum* values, const bool* nulls) override;
  cpu::NumberSummary write(match::FeatureTable& table) const override;
  std::optional<size_t> first_rounded_bigint() override {
    return watches_bigints_ ? find_rounded_bigint() : std::nullopt;
  }
  void learn_widths(FunctionRef<void(size_t place, size_t added)> grow) override;
  std::vector<std::optional<size_t>> known_widths() const override;
  std::vector<match::NumberType> number_types() const override;

 private:
  struct Source {
    size_t index;
    NumberColumn column;
    std::optional<size_t> known_width;
    NumberRun run{};
    ReadAhead read_ahead{};
  };

  template <class T>
  cpu::NumberSummary write_as(T* to) const;
  std::optional<size_t> find_rounded_bigint();

  std::vector<Source> columns_;
  bool watches_bigints_ = false;
  size_t unknown_widths_ = 0;
  const Datum* values_ = nullptr;
  const bool* nulls_ = nullptr;
};

}  // namespace pgp::pg
