#include "pg/functions/shards/key_hashes.h"

#include <bit>
#include <functional>
#include <map>
#include <vector>

#include "core/shards/fingerprint.h"
#include "pg/base/scratch.h"

extern "C" {
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
}

namespace pgp::pg {
namespace {

// Inside guarded().
bool may_hold_enum(Oid type) {
  type = getBaseType(type);
  if (type_is_array(type)) return may_hold_enum(get_element_type(type));
  if (type_is_multirange(type)) return may_hold_enum(get_multirange_range(type));
  if (type_is_range(type)) return may_hold_enum(get_range_subtype(type));
  return type_is_enum(type) || type_is_rowtype(type);
}

bool is_deterministic(const ValueType& type) {
  return type.collation == InvalidOid ||
         guarded([&] { return get_collation_isdeterministic(type.collation); });
}

bool is_equal_if_text_is(const ValueType& type) {
  const bool is_string = type.oid == TEXTOID || type.oid == VARCHAROID || type.oid == BPCHAROID;
  return (is_string && is_deterministic(type)) || type.category() == TYPCATEGORY_ENUM;
}

uint64_t hash_as_utf8(std::string_view text) {
  if (GetDatabaseEncoding() == PG_SQL_ASCII) return hash_of(text);
  const char* converted = guarded(
      [&] { return pg_server_to_any(text.data(), static_cast<int>(text.size()), PG_UTF8); });
  return hash_of(converted == text.data() ? text : converted);
}

// What the type's own hash function depends on.
std::string method_of(const ValueType& type) {
  std::string method = type.name();
  if (type.collation != InvalidOid || type.element().value_or(type).oid == JSONBOID ||
      type.oid >= FirstNormalObjectId) {
    method += concat(" in ", GetDatabaseEncodingName());
  }
  if (is_deterministic(type)) return method;
  const char* collation = guarded([&] { return get_collation_name(type.collation); });
  const Datum version = guarded([&] {
    return OidFunctionCall1(F_PG_COLLATION_ACTUAL_VERSION, ObjectIdGetDatum(type.collation));
  });
  return concat(method, " under ", collation, " ", varlena_bytes(version));
}

class KeyHasher : Immovable {
 public:
  using Hash = std::function<uint64_t(Datum)>;

  Hash for_type(const ValueType& type) {
    if (type.is_integer()) {
      methods_.emplace_back("integer");
      return [type](Datum key) { return type.integer(key); };
    }
    if (is_equal_if_text_is(type)) {
      methods_.emplace_back("text");
      return [text_of = TextCast(type)](Datum key) { return hash_as_utf8(text_of(key)); };
    }
    if (guarded([&] { return type_is_rowtype(type.oid); })) {
      return [this](Datum key) { return hash_row(key); };
    }
    FmgrInfo* function = guarded([&]() -> FmgrInfo* {
      TypeCacheEntry* entry = lookup_type_cache(type.oid, TYPECACHE_HASH_EXTENDED_PROC_FINFO);
      if (entry->hash_extended_proc == InvalidOid || may_hold_enum(type.oid)) return nullptr;
      return &entry->hash_extended_proc_finfo;
    });
    methods_.emplace_back(function != nullptr ? method_of(type) : "none");
    if (function == nullptr) return [](Datum) { return 0; };
    return [function, collation = type.collation](Datum key) {
      return guarded([&] { return FunctionCall2Coll(function, collation, key, Int64GetDatum(0)); });
    };
  }

  std::string method() const {
    std::string method = std::endian::native == std::endian::little ? "little" : "big";
    for (const std::string& part : methods_) method += concat(", ", part);
    return method;
  }

 private:
  struct RowType {
    TupleDesc columns = nullptr;
    std::vector<Hash> hashes;  // empty for a dropped column
  };

  // Only a value of the type `record` tells what its fields are.
  const RowType& type_of(HeapTupleHeader row) {
    const std::pair name(HeapTupleHeaderGetTypeId(row), HeapTupleHeaderGetTypMod(row));
    RowType& type = row_types_[name];
    if (type.columns != nullptr) return type;
    const InContext at_home(home_);
    type.columns = guarded([&] { return lookup_rowtype_tupdesc_copy(name.first, name.second); });
    for (int i = 0; i < type.columns->natts; ++i) {
      const Form_pg_attribute column = TupleDescAttr(type.columns, i);
      type.hashes.push_back(column->attisdropped
                                ? Hash()
                                : for_type(ValueType::of(column->atttypid, column->attcollation)));
    }
    return type;
  }

  uint64_t hash_row(Datum key) {
    HeapTupleHeader row = guarded([&] { return DatumGetHeapTupleHeader(key); });
    const RowType& type = type_of(row);
    HeapTupleData tuple{HeapTupleHeaderGetDatumLength(row), {}, InvalidOid, row};
    uint64_t hash = 0;
    for (int i = 0; i < type.columns->natts; ++i) {
      if (!type.hashes[i]) continue;
      bool is_null = false;
      const Datum field =
          guarded([&] { return heap_getattr(&tuple, i + 1, type.columns, &is_null); });
      hash = shards::mix(hash) + (is_null ? 0 : type.hashes[i](field));
    }
    return hash;
  }

  MemoryContext home_ = CurrentMemoryContext;
  std::map<std::pair<Oid, int32>, RowType> row_types_;
  std::vector<std::string> methods_;  // for each type or field that was met
};

}  // namespace

KeyHashes hash_keys(Call& call, const ValueList& keys) {
  if (keys.size() == 0) return {};
  KeyHasher hasher;
  const KeyHasher::Hash hash = hasher.for_type(keys.type());
  Buffer<uint64_t> hashes(keys.size());
  const Scratch scratch;
  const InContext in_scratch(scratch);
  for (size_t i = 0; i < keys.size(); ++i) {
    hashes[i] = hash(keys[i]);
    if (keys.type().storage.by_value && i % 1024 != 0) continue;
    call.check();
    scratch.reset();
  }
  return {std::move(hashes), hasher.method()};
}

uint64_t hash_of(std::string_view bytes) {
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(bytes.data()),
                             static_cast<int>(bytes.size()), 0);
}

}  // namespace pgp::pg
