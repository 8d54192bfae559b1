// bit_pattern.
#include "core/match/feature_table.h"
#include "pg/reader/feature_metadata.h"
#include "pg/reader/feature_writer.h"

namespace pgp::pg {

PGP_EXPORT(pgp_bit_pattern) {
  BitRun bits;
  entry_point([&] {
    bits = open_bit_string(PG_GETARG_DATUM(0));
    check_feature_limit("the bit string", bits.count, true);
  });
  static_assert(FLOAT8PASSBYVAL && sizeof(Datum) == sizeof(double));
  auto* values = static_cast<double*>(palloc(bits.count * sizeof(double)));
  match::unpack_bits(bits.bytes, {values, bits.count});
  PG_RETURN_ARRAYTYPE_P(construct_array(reinterpret_cast<Datum*>(values),
                                        static_cast<int>(bits.count), FLOAT8OID, sizeof(double),
                                        true, TYPALIGN_DOUBLE));
}

}  // namespace pgp::pg
