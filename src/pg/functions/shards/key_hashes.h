// Hashing the keys of baskets and sequences so that equal keys on different servers hash alike.
//
// PostgreSQL's own hashes do not always: that of a string follows the server's encoding, and that
// of an enum its OID. So strings and enums are hashed as UTF-8 text, and rows field by field. A
// value that no portable hash is known for hashes to 0, which is slow but exact.
#pragma once

#include <string>

#include "core/exec/call.h"
#include "pg/types/value_type.h"

namespace pgp::pg {

struct KeyHashes {
  Buffer<uint64_t> hashes;  // one for each key
  // Names all that the hashes depend on. Only those of equal methods can be compared.
  std::string method;
};

KeyHashes hash_keys(Call& call, const ValueList& keys);

uint64_t hash_of(std::string_view bytes);

}  // namespace pgp::pg
