#include "pg/types/value_order.h"

#include "core/exec/loops.h"
#include "core/exec/sort.h"

extern "C" {
#include "catalog/pg_collation.h"
#include "port/pg_bswap.h"
#include "utils/sortsupport.h"
}

namespace pgp::pg {
namespace {

TypeCacheEntry* operators_of(const ValueType& type, int flags) {
  return guarded([&] { return lookup_type_cache(type.oid, flags); });
}

bool sorts_as_integer(const ValueType& type) {
  return type.is_integer() || type.oid == DATEOID || type.oid == TIMESTAMPOID ||
         type.oid == TIMESTAMPTZOID;
}

bool sorts_bytewise(const ValueType& type) {
  return type.oid == UUIDOID || type.oid == BYTEAOID ||
         (type.is_text() && type.collation == C_COLLATION_OID);
}

// Each value is sorted with an abbreviated key, the first eight bytes after those that all values
// share. Most comparisons then follow no pointer.
void sort_bytewise(Call& call, const ValueList& values, std::span<Code> order) {
  struct Entry {
    uint64_t key;
    Code code;
  };
  const auto image = [&](size_t code) { return values.image_of(values[code]); };
  std::string_view shared = order.empty() ? std::string_view() : image(0);
  for (size_t i = 1; i < order.size() && !shared.empty(); ++i) {
    call.check();
    shared = shared.substr(0, std::ranges::mismatch(shared, image(i)).in1 - shared.begin());
  }
  Buffer<Entry> entries(order.size());
  for (Code code = 0; code < entries.size(); ++code) {
    call.check();
    uint64_t bytes = 0;
    image(code).copy(reinterpret_cast<char*>(&bytes), sizeof(bytes), shared.size());
    entries[code] = {pg_ntoh64(bytes), code};
  }
  parallel_sort(call, std::span(entries), [&](const Entry& a, const Entry& b) {
    return a.key != b.key ? a.key < b.key : compare_bytes(call, image(a.code), image(b.code)) < 0;
  });
  std::ranges::transform(entries, order.begin(), &Entry::code);
}

// PostgreSQL's comparator for the type; call this inside guarded(). If `abbreviates` is set and the
// type has abbreviated keys, the comparator takes the keys that abbrev_converter makes, not values.
SortSupport sort_support(const ValueType& type, bool abbreviates) {
  auto* support = static_cast<SortSupport>(palloc0(sizeof(SortSupportData)));
  support->ssup_cxt = CurrentMemoryContext;
  support->ssup_collation = type.collation;
  support->abbreviate = abbreviates;
  PrepareSortSupportFromOrderingOp(lookup_type_cache(type.oid, TYPECACHE_LT_OPR)->lt_opr, support);
  return support;
}

}  // namespace

ValueType bytewise_text() { return {TEXTOID, C_COLLATION_OID, kTextStorage}; }

bool has_equality(const ValueType& type) {
  return operators_of(type, TYPECACHE_EQ_OPR)->eq_opr != InvalidOid;
}

bool has_sort_order(const ValueType& type) {
  return operators_of(type, TYPECACHE_LT_OPR)->lt_opr != InvalidOid;
}

bool equality_is_bitwise(const ValueType& type) {
  if (sorts_as_integer(type) || sorts_bytewise(type) || type.oid == BOOLOID) return true;
  return guarded([&] {
    return type_is_enum(type.oid) || (type.is_text() && type.collation != InvalidOid &&
                                      get_collation_isdeterministic(type.collation));
  });
}

ValueOrder::ValueOrder(const ValueType& type) : type_(type) {
  const bool is_sortable = has_sort_order(type);
  guarded([&] {
    if (is_sortable) {
      sort_ = sort_support(type, false);
      return;
    }
    TypeCacheEntry* entry =
        lookup_type_cache(type.oid, TYPECACHE_EQ_OPR_FINFO | TYPECACHE_HASH_PROC_FINFO);
    equal_ = &entry->eq_opr_finfo;
    if (entry->hash_proc != InvalidOid) hash_ = &entry->hash_proc_finfo;
  });
}

int ValueOrder::compare_unguarded(Datum a, Datum b) const {
  if (sort_ != nullptr) return sort_->comparator(a, b, sort_);
  if (hash_ == nullptr) return 0;
  const uint32 hash_a = DatumGetUInt32(FunctionCall1Coll(hash_, type_.collation, a));
  const uint32 hash_b = DatumGetUInt32(FunctionCall1Coll(hash_, type_.collation, b));
  return static_cast<int>(hash_a > hash_b) - static_cast<int>(hash_a < hash_b);
}

int ValueOrder::compare(Datum a, Datum b) const {
  return guarded([&] { return compare_unguarded(a, b); });
}

bool ValueOrder::equal(Datum a, Datum b) const {
  if (sort_ != nullptr) return compare(a, b) == 0;
  return guarded([&] { return DatumGetBool(FunctionCall2Coll(equal_, type_.collation, a, b)); });
}

bool ValueOrder::is_sorted(const ValueList& values, std::span<const Code> order) const {
  return guarded([&] {
    for (size_t i = 1; i < order.size(); ++i) {
      CHECK_FOR_INTERRUPTS();
      values.prefetch_ahead(order, i);
      if (compare_unguarded(values[order[i - 1]], values[order[i]]) > 0) return false;
    }
    return true;
  });
}

void ValueOrder::sort_by_comparator(const ValueList& values, std::span<Code> order) const {
  struct Entry {
    Datum key;  // the value, or its abbreviated key
    Code code;
  };
  struct State {
    const ValueOrder* self;
    const ValueList* values;
    SortSupport abbreviated;  // or null, for a type that has no abbreviated keys
  };
  const auto compare_entries = [](const void* left, const void* right, void* argument) {
    const auto [self, list, abbreviated] = *static_cast<const State*>(argument);
    const Entry& a = *static_cast<const Entry*>(left);
    const Entry& b = *static_cast<const Entry*>(right);
    CHECK_FOR_INTERRUPTS();
    if (abbreviated == nullptr) return self->compare_unguarded(a.key, b.key);
    const int by_keys = abbreviated->comparator(a.key, b.key, abbreviated);
    return by_keys != 0 ? by_keys : self->compare_unguarded((*list)[a.code], (*list)[b.code]);
  };

  Buffer<Entry> entries(order.size());
  guarded([&] {
    SortSupport support = sort_ != nullptr ? sort_support(type_, true) : nullptr;
    const bool abbreviates = support != nullptr && support->abbrev_converter != nullptr;
    for (Code code = 0; code < entries.size(); ++code) {
      CHECK_FOR_INTERRUPTS();
      const Datum value = values[code];
      entries[code] = {abbreviates ? support->abbrev_converter(value, support) : value, code};
    }
    State state{this, &values, abbreviates ? support : nullptr};
    qsort_arg(entries.data(), entries.size(), sizeof(Entry), compare_entries, &state);
  });
  std::ranges::transform(entries, order.begin(), &Entry::code);
}

Buffer<Code> ValueOrder::sort(Call& call, const ValueList& values) const {
  Buffer<Code> order = iota_buffer<Code>(call, values.size());
  // Threads may sort only what they can compare without PostgreSQL.
  if (sorts_as_integer(type_)) {
    const int spare_bits = 64 - 8 * type_.storage.length;
    const auto less = [&](Code a, Code b) {
      return static_cast<int64_t>(values[a] << spare_bits) <
             static_cast<int64_t>(values[b] << spare_bits);
    };
    parallel_sort(call, std::span(order), less);
  } else if (sorts_bytewise(type_)) {
    sort_bytewise(call, values, order);
  } else if (order.size() > 1) {
    // Most collations leave ids such as hashes and serial numbers in their bytewise order, and
    // confirming that order takes only one collated comparison for each value.
    if (type_.is_text()) sort_bytewise(call, values, order);
    if (!is_sorted(values, order)) sort_by_comparator(values, order);
  }
  return order;
}

}  // namespace pgp::pg
