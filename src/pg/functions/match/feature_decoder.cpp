#include "pg/functions/match/feature_decoder.h"

#include "pg/functions/match/bit_decoder.h"
#include "pg/functions/match/number_decoder.h"

namespace pgp::pg {

std::unique_ptr<FeatureDecoder> FeatureDecoder::make(std::span<const ValueType> columns,
                                                     size_t first, bool are_bits) {
  if (are_bits) return std::make_unique<BitDecoder>(columns, first);
  return std::make_unique<NumberDecoder>(columns, first);
}

}  // namespace pgp::pg
