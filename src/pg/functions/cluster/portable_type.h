#pragma once

#include <string>

#include "pg/types/value_type.h"

namespace pgp::pg {

// The name, under any search_path, of a type that means the same to our functions and that every
// shard has, unless it is an enum. Strings become text, and pgvector's types real[].
std::string portable_name(const ValueType& type);

bool is_pgvector(const ValueType& type);

}  // namespace pgp::pg
