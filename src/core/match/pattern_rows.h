// A pattern is an array of doubles under every metric. This turns patterns into rows, and back.
#pragma once

#include "core/match/metric.h"
#include "core/match/rows.h"
#include "core/memory/buffer.h"

namespace pgp::match {

// A pattern is an array of doubles under every metric. Under a metric of bits it is packed into
// words_for(values.size()) words, with a bit for each value that is not 0.
void pack_bits(std::span<const double> values, BitWord* words);
void unpack_bits(const void* packed, std::span<double> values);

// Writes the row's `width` values.
void unpack_row(const Rows& rows, size_t row, double* values);

class PatternRows {
 public:
  // `patterns` lie end to end, and must outlive this object.
  PatternRows(Metric metric, std::span<const double> patterns, size_t width);

  const Rows& rows() const { return rows_; }

 private:
  Buffer<BitWord> words_;
  Rows rows_;
};

}  // namespace pgp::match
