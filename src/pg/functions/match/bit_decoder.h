// The features of one row under hamming or jaccard.
#pragma once

#include "pg/functions/match/feature_decoder.h"

namespace pgp::pg {

enum class BitColumn { kBitString, kBytes, kBoolean, kBooleans };

// Nothing if the type holds no bits.
std::optional<BitColumn> bit_column_of(const ValueType& type);

// The bits of one value, where they lie.
struct BitRun {
  const char* bytes = nullptr;
  size_t count = 0;
};

// For a `bit` or a `varbit`.
BitRun open_bit_string(Datum value);

// A row with a NULL anywhere takes no part. So all columns count as one, which is then NULL.
class BitDecoder : public FeatureDecoder {
 public:
  BitDecoder(std::span<const ValueType> columns, size_t first);

  void open(const Datum* values, const bool* nulls) override;
  cpu::NumberSummary write(match::FeatureTable& table) const override;
  void learn_widths(FunctionRef<void(size_t place, size_t added)> grow) override;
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

}  // namespace pgp::pg
