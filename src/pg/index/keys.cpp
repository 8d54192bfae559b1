#include "pg/index/keys.h"

#include "pg/index/collations.h"
#include "pg/types/value_type.h"

extern "C" {
#include "access/genam.h"
#include "pgtime.h"
#include "utils/date.h"
#include "utils/timestamp.h"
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

// Dates count in microseconds too, so that all times compare.
Key key_of_type(Relation relation, int column, Oid type, Datum value) {
  switch (type) {
    case BOOLOID:
      return DatumGetBool(value) ? 1 : 0;
    case INT2OID:
      return DatumGetInt16(value);
    case INT4OID:
      return DatumGetInt32(value);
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
  const auto is_exact = [](Key end) { return end != kLowest && end != kHighest; };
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

}  // namespace

bool has_ordered_keys(Oid type) {
  constexpr std::array<Oid, 7> kTypes{BOOLOID, INT2OID,      INT4OID,       INT8OID,
                                      DATEOID, TIMESTAMPOID, TIMESTAMPTZOID};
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
    if (is_null || (condition.sk_flags & SK_SEARCHARRAY) == 0) {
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

}  // namespace pgp::pg
