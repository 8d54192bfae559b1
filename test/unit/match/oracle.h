// The metrics as the manual states them, written for clarity and sharing no code with the product.
#pragma once

#include <vector>

#include "core/match/problem.h"

namespace pgp::match::test {

// A missing number is NaN.
struct Example {
  int64_t id = 0;
  std::vector<double> numbers;
  std::vector<Code> codes;
};
using Examples = std::vector<Example>;

class Oracle {
 public:
  Oracle(const MetricOptions& options, const Examples& table);

  // NaN if the pair is no match.
  double distance(const Example& query, const Example& row) const;

 private:
  struct Column {
    long double mean = 0;
    long double shift = 0;
    long double spread = 1;
    long double range = 0;
    bool is_empty = true;
  };

  long double mixed_distance(const Example& query, const Example& row) const;

  MetricOptions options_;
  std::vector<Column> columns_;
  std::vector<bool> nominal_is_empty_;
};

}  // namespace pgp::match::test
