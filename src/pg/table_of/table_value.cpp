#include "pg/table_of/table_value.h"

#include "engine/protocol/blob.h"
#include "pg/query/digest.h"
#include "pg/table_of/armor.h"

extern "C" {
#include "access/parallel.h"
#include "access/xlog.h"
#include "catalog/pg_control.h"
#include "storage/proc.h"
}

namespace pgp::pg {
namespace {

// No SQL begins with '#'. With a mark at each end, a value that is damaged at one is still known.
constexpr std::string_view kOpening = "#table_of:";
constexpr std::string_view kClosing = ":table_of#";
constexpr size_t kEndChars = armor::chars_for(sizeof(Digest)) + kClosing.size();

struct Description {
  std::vector<Column> columns;
  std::vector<Oid> definitions;  // see add_definition()
  TimestampTz maker_started = 0;
};

// Adds what the stored form of a type's values depends on. PostgreSQL lets a type be dropped or
// altered if no table holds its values, and cannot know of those in a text.
void add_definition(std::vector<Oid>& definitions, Oid type, Oid collation) {
  const auto exists = [](SysCacheIdentifier catalog, Oid object) {
    return object < FirstNormalObjectId ||
           guarded([&] { return SearchSysCacheExists1(catalog, ObjectIdGetDatum(object)); });
  };
  if (!exists(TYPEOID, type) || !exists(COLLOID, collation))
    return definitions.push_back(InvalidOid);
  definitions.push_back(type);
  if (type < FirstNormalObjectId) return;
  const auto* form =
      guarded([&] { return &fields_in<FormData_pg_type>(catalog_row(TYPEOID, type)); });
  const Oid range = guarded([&] { return get_multirange_range(type); });
  const Oid bound = guarded([&] { return get_range_subtype(type); });
  for (const Oid part : {form->typelem, form->typbasetype, range, bound}) {
    if (part != InvalidOid) add_definition(definitions, part, InvalidOid);
  }
  if (form->typtype != TYPTYPE_COMPOSITE) return;
  TupleDesc row = guarded([&] { return lookup_rowtype_tupdesc_copy(type, -1); });
  for (int i = 0; i < row->natts; ++i) {
    add_definition(definitions, TupleDescAttr(row, i)->atttypid,
                   TupleDescAttr(row, i)->attcollation);
  }
}

std::vector<Oid> definitions_of(const std::vector<Column>& columns) {
  std::vector<Oid> definitions;
  for (const Column& each : columns)
    add_definition(definitions, each.type.oid, each.type.collation);
  return definitions;
}

// Writes the signature of `text` and the closing mark. The secret is the random number in the
// server's control file, which parallel workers know too and no SQL function shows.
void write_end(std::string_view text, char* to) {
  Hasher hasher;
  hasher.add_text({GetMockAuthenticationNonce(), MOCK_AUTH_NONCE_LEN});
  hasher.add(PgStartTime, IsParallelWorker() ? MyProc->lockGroupLeader->pid : MyProcPid);
  hasher.add_text(text);
  const Digest signature = hasher.digest();
  to = armor::put_bytes(to, {reinterpret_cast<const char*>(&signature), sizeof(signature)});
  std::ranges::copy(kClosing, to);
}

bool is_signed(std::string_view text) {
  if (text.size() <= kEndChars) return false;
  std::array<char, kEndChars> expected;
  const size_t size = text.size() - kEndChars;
  guarded([&] { write_end(text.substr(0, size), expected.data()); });
  // The time of the comparison must not tell how much of a guess was right.
  int differences = 0;
  for (size_t i = 0; i < kEndChars; ++i) differences |= expected[i] ^ text[size + i];
  return differences == 0;
}

}  // namespace

bool is_table_value(std::string_view text) {
  return text.starts_with(kOpening[0]) || text.ends_with(kClosing);
}

std::string describe_columns(const std::vector<Column>& columns) {
  const auto no_check = [] {};
  engine::BlobWriter writer(no_check, kKiB);
  writer.put(Description{columns, definitions_of(columns), MyStartTimestamp});
  const Buffer<std::byte> bytes = writer.finish();
  std::string chars(armor::chars_for(bytes.size()), 0);
  armor::put_bytes(chars.data(), {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  return chars;
}

Datum make_table_value(std::string_view description, const RowPacker* rows) {
  const size_t size = kOpening.size() + description.size() + armor::kNumberChars +
                      (rows != nullptr ? rows->size() : 0);
  check_packed_size(size);
  auto* value = static_cast<text*>(palloc(VARHDRSZ + size + kEndChars));
  SET_VARSIZE(value, VARHDRSZ + size + kEndChars);
  char* to = std::ranges::copy(kOpening, VARDATA(value)).out;
  to = std::ranges::copy(description, to).out;
  to = armor::put_number(to, rows != nullptr ? rows->rows() : 0);
  write_end({VARDATA(value), size}, rows != nullptr ? rows->write(to) : to);
  return PointerGetDatum(value);
}

ValueSource::ValueSource(std::string_view argument, std::string_view value) {
  const auto refusal = [&](const char* fault) {
    return Error(ErrorCode::kInvalidArgument, concat(argument, " is a value of table_of ", fault),
                 "Run table_of again in this connection, and pass its value unchanged.");
  };
  constexpr const char* kForeign = "that is damaged, or from another connection";
  if (!is_signed(value)) throw refusal(kForeign);
  const char* next = value.data() + kOpening.size();
  Buffer<std::byte> bytes;
  armor::take_bytes(next, bytes);
  const engine::Blob blob{std::move(bytes)};
  auto description = engine::BlobReader(blob).next<Description>();
  // An earlier connection may have had this process id.
  if (!IsParallelWorker() && description.maker_started < MyStartTimestamp) throw refusal(kForeign);
  if (description.definitions != definitions_of(description.columns)) {
    throw refusal("with a type or collation that has since been changed or dropped");
  }
  columns_ = std::move(description.columns);
  rows_ = armor::take_number(next);
  chunks_ = {next, value.data() + value.size() - kEndChars};
}

}  // namespace pgp::pg
