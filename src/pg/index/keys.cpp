#include "pg/index/keys.h"

#include "pg/query/digest.h"
#include "pg/types/array_view.h"
#include "pg/types/value_type.h"

extern "C" {
#include "catalog/pg_collation.h"
#include "pgtime.h"
#include "utils/date.h"
#include "utils/pg_locale.h"
}

namespace pgp::pg {
namespace {

using index::KeyRange;

// Values beyond the range of keys are clamped to these two, so each may stand for several values.
constexpr Key kLowest = index::kNullKey + 1;
constexpr Key kHighest = INT64_MAX;

Key saturated(__int128 value) {
  return static_cast<Key>(std::clamp<__int128>(value, kLowest, kHighest));
}

// In the order of PostgreSQL's comparisons, for which -0 is 0 and NaN the greatest.
Key key_of_number(double value) {
  if (std::isnan(value)) return kHighest - 1;
  const auto magnitude = std::bit_cast<Key>(std::abs(value));
  return value < 0 ? -magnitude : magnitude;
}

// Dates count in microseconds too, so that all times compare.
Key key_of_type(Relation relation, int column, Oid type, Datum value) {
  switch (type) {
    case BOOLOID:
      return DatumGetBool(value) ? 1 : 0;
    case INT2OID:
      return DatumGetInt16(value);
    case INT4OID:
      return DatumGetInt32(value);
    case ANYENUMOID:
      return DatumGetObjectId(value);
    case FLOAT4OID:
      return key_of_number(DatumGetFloat4(value));
    case FLOAT8OID:
      return key_of_number(DatumGetFloat8(value));
    case NUMERICOID:
      return key_of_number(DatumGetFloat8(
          guarded([&] { return DirectFunctionCall1(numeric_float8_no_overflow, value); })));
    case DATEOID:
      return saturated(static_cast<__int128>(DatumGetDateADT(value)) * USECS_PER_DAY);
    case INT8OID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return saturated(DatumGetInt64(value));
    default:
      return saturated(guarded([&] {
        FmgrInfo* hash = index_getprocinfo(relation, column + 1, kHashSupport);
        return DatumGetInt64(
            FunctionCall2Coll(hash, relation->rd_indcollation[column], value, Int64GetDatum(0)));
      }));
  }
}

// The least and the greatest offset from UTC, in microseconds, of the days around a time. Near a
// change of the clocks, local times are not in the order of the moments that they mean.
KeyRange offsets_around(Key time) {
  constexpr int64 kWeek = 7 * USECS_PER_DAY;
  if (!IS_VALID_TIMESTAMP(time)) return {-kWeek, kWeek};
  const pg_time_t middle =
      time / USECS_PER_SEC + int64{POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE} * SECS_PER_DAY;
  KeyRange offsets{kWeek, -kWeek};
  for (pg_time_t at = middle - 2 * SECS_PER_DAY; at <= middle + 2 * SECS_PER_DAY;) {
    long before = 0;
    long after = 0;
    int is_summer = 0;
    pg_time_t change = 0;
    const int changes = pg_next_dst_boundary(&at, &before, &is_summer, &change, &after, &is_summer,
                                             session_timezone);
    if (changes < 0) return {-kWeek, kWeek};
    offsets = {std::min<Key>(offsets.low, before * USECS_PER_SEC),
               std::max<Key>(offsets.high, before * USECS_PER_SEC)};
    if (changes == 0) break;
    at = std::max(change, at + 1);
  }
  return offsets;
}

KeyRange range_of(Relation relation, const ScanKeyData& condition, Datum value) {
  const int column = condition.sk_attno - 1;
  const Oid own_type = relation->rd_opcintype[column];
  const Oid type = condition.sk_subtype != InvalidOid ? condition.sk_subtype : own_type;
  const __int128 key = key_of_type(relation, column, type, value);
  KeyRange equal{saturated(key), saturated(key)};
  if ((type == TIMESTAMPTZOID) != (own_type == TIMESTAMPTZOID)) {
    const KeyRange offsets = offsets_around(equal.low);
    equal = type == TIMESTAMPTZOID
                ? KeyRange{saturated(key + offsets.low), saturated(key + offsets.high)}
                : KeyRange{saturated(key - offsets.high), saturated(key - offsets.low)};
  }
  // Several numerics round to one key.
  const auto is_exact = [&](Key end) {
    return end != kLowest && end != kHighest && type != NUMERICOID;
  };
  switch (condition.sk_strategy) {
    case BTLessStrategyNumber:
      return {kLowest, equal.high - (is_exact(equal.high) ? 1 : 0)};
    case BTLessEqualStrategyNumber:
      return {kLowest, equal.high};
    case BTGreaterEqualStrategyNumber:
      return {equal.low, kHighest};
    case BTGreaterStrategyNumber:
      return {equal.low + (is_exact(equal.low) ? 1 : 0), kHighest};
    default:
      return equal;
  }
}

#if PG_VERSION_NUM >= 170000
constexpr AttrNumber kIcuLocale = Anum_pg_collation_colllocale;
#else
constexpr AttrNumber kIcuLocale = Anum_pg_collation_colliculocale;
#endif

bool follows_icu(Relation relation, int column) {
  const Oid collation = relation->rd_indcollation[column];
  return collation != InvalidOid && !get_collation_isdeterministic(collation);
}

// A text column of the collation's catalog row; empty for NULL.
const char* field_of(Oid collation, AttrNumber field) {
  HeapTuple row = catalog_row(COLLOID, collation);
  if (row == nullptr) elog(ERROR, "cache lookup failed for collation %u", collation);
  return text_field(COLLOID, row, field);
}

std::string_view actual_version(Oid collation) {
  return get_collation_actual_version(COLLPROVIDER_ICU, field_of(collation, kIcuLocale));
}

}  // namespace

bool has_own_keys(Oid type) {
  constexpr std::array<Oid, 11> kTypes{BOOLOID,      INT2OID,        INT4OID,    INT8OID,
                                       FLOAT4OID,    FLOAT8OID,      NUMERICOID, DATEOID,
                                       TIMESTAMPOID, TIMESTAMPTZOID, ANYENUMOID};
  return std::ranges::count(kTypes, type) > 0;
}

Key key_of(Relation relation, int column, Datum value, bool is_null) {
  if (is_null) return index::kNullKey;
  return key_of_type(relation, column, relation->rd_opcintype[column], value);
}

index::Filter filter_of(Relation relation, std::span<const ScanKeyData> conditions) {
  index::Filter filter;
  Buffer<KeyRange> ranges;
  const auto check = [] {
    if (INTERRUPTS_PENDING_CONDITION()) guarded([] { ProcessInterrupts(); });
  };
  for (const ScanKeyData& condition : conditions) {
    if (!guarded([&] { return has_current_keys(relation, condition.sk_attno - 1); })) continue;
    ranges.clear();
    const auto add = [&](Datum value, bool is_null) {
      check();
      if (!is_null) ranges.push_back(range_of(relation, condition, value));
    };
    const bool is_null = (condition.sk_flags & SK_ISNULL) != 0;
    if ((condition.sk_flags & SK_SEARCHNULL) != 0) {
      ranges.push_back({index::kNullKey, index::kNullKey});
    } else if ((condition.sk_flags & SK_SEARCHNOTNULL) != 0) {
      ranges.push_back({kLowest, kHighest});
    } else if (is_null || (condition.sk_flags & SK_SEARCHARRAY) == 0) {
      add(condition.sk_argument, is_null);
    } else {
      ArrayType* array = guarded([&] { return DatumGetArrayTypeP(condition.sk_argument); });
      ArrayView(PointerGetDatum(array))
          .for_each(ValueType::of(ARR_ELEMTYPE(array), InvalidOid).storage, add);
    }
    filter.add(condition.sk_attno - 2, ranges, check);
  }
  return filter;
}

CollationMark collation_mark(Relation relation) {
  Hasher hasher;
  bool has_any = false;
  for (int column = 1; column < IndexRelationGetNumberOfKeyAttributes(relation); ++column) {
    if (!follows_icu(relation, column)) continue;
    has_any = true;
    hasher.add_text(field_of(relation->rd_indcollation[column], kIcuLocale));
    hasher.add_text(actual_version(relation->rd_indcollation[column]));
  }
  if (!has_any) return 0;
  const Digest digest = hasher.digest();
  return load_unaligned<CollationMark>(reinterpret_cast<const char*>(&digest)) | 1;
}

// The catalog's version alone would not do, since REFRESH VERSION sets it without a REINDEX.
bool has_current_keys(Relation relation, int column) {
  if (!follows_icu(relation, column)) return true;
  const Oid collation = relation->rd_indcollation[column];
  return actual_version(collation) == field_of(collation, Anum_pg_collation_collversion) &&
         read_meta(relation).collations == collation_mark(relation);
}

void prepare_for_new_keys(Relation relation) {
  const CollationMark own = collation_mark(relation);
  if (own == 0) return;
  const CollationMark stored = read_meta(relation).collations;
  if (stored != 0 && stored != own) clear_collation_mark(relation);
}

}  // namespace pgp::pg
