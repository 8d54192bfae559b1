// The aggregate table_of, whose value any function takes in place of a query.
//
// Its transition function runs for every row, so it keeps to PostgreSQL's own errors and holds
// nothing that needs a destructor.
#include "pg/base/scratch.h"
#include "pg/table_of/call_columns.h"
#include "pg/table_of/table_value.h"

extern "C" {
#include "nodes/supportnodes.h"
}

namespace pgp::pg {
namespace {

// Names the fields of a row value. Parallel workers share their leader's numbers for records.
struct RowType {
  bool operator==(const RowType&) const = default;
  TupleDesc fields() const { return lookup_rowtype_tupdesc_copy(oid, modifier); }

  Oid oid = InvalidOid;
  int32 modifier = -1;
};

struct Group {
  RowPacker rows;
  RowType row_type{};  // of the first row, if the argument is one
};

[[noreturn]] void refuse_other_fields() {
  ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
          errmsg("the rows of table_of do not all have the same columns"),
          errhint("Cast them to one row type, or pass their columns as arguments."));
  pg_unreachable();
}

bool have_same_types(const std::vector<Column>& left, const std::vector<Column>& right) {
  return std::ranges::equal(left, right, [](const Column& one, const Column& other) {
    return one.type.oid == other.type.oid;
  });
}

// What a transition or final function keeps for all groups of one call.
class CallSite {
 public:
  static CallSite& of(FunctionCallInfo fcinfo) {
    FmgrInfo& function = *fcinfo->flinfo;
    if (function.fn_extra == nullptr) [[unlikely]] {
      entry_point([&] {
        function.fn_extra = owned_by(function.fn_mcxt, std::make_unique<CallSite>(fcinfo));
      });
    }
    return *static_cast<CallSite*>(function.fn_extra);
  }

  explicit CallSite(FunctionCallInfo fcinfo)
      : call_(CallColumns::of(fcinfo)), context_(fcinfo->flinfo->fn_mcxt) {
    take_columns();
    for (int i = 0; i < call_.arguments; ++i) {
      const bool is_literal = get_fn_expr_argtype(fcinfo->flinfo, i + 1) == UNKNOWNOID;
      if (is_literal) literals_.push_back(i);
    }
  }

  const std::string& description() const { return description_; }

  // Prepares for rows of this type, which gives the columns if the call has not.
  void expect(const RowType& type) {
    if (type == row_type_ || type.oid == InvalidOid) return;
    MemoryContext outer = MemoryContextSwitchTo(context_);
    if (fields_ != nullptr) FreeTupleDesc(fields_);
    fields_ = type.fields();
    MemoryContextSwitchTo(outer);
    bool fits = true;
    entry_point([&] {
      if (!call_.columns) call_.columns = columns_of(fields_);
      fits = have_same_types(*call_.columns, columns_of(fields_));
      take_columns();
    });
    if (!fits) refuse_other_fields();
    row_type_ = type;
  }

  void add(Group& group, const NullableDatum* arguments) {
    if (call_.is_row) {
      open_row(group, arguments[0]);
    } else {
      for (int i = 0; i < call_.arguments; ++i) {
        values_[i] = arguments[i].value;
        nulls_[i] = arguments[i].isnull;
      }
      for (const int i : literals_) {
        if (!nulls_[i]) values_[i] = CStringGetTextDatum(DatumGetCString(values_[i]));
      }
    }
    group.rows.add(storages_, values_.data(), nulls_.data());
  }

 private:
  void take_columns() {
    const std::vector<Column> columns = call_.columns.value_or(std::vector<Column>());
    description_ = describe_columns(columns);
    storages_.clear();
    for (const Column& column : columns) storages_.push_back(column.type.storage);
  }

  // A NULL row, as an outer join gives, is a row of NULLs.
  void open_row(Group& group, const NullableDatum& row) {
    if (row.isnull) {
      std::fill_n(nulls_.begin(), storages_.size(), true);
      return;
    }
    HeapTupleHeader header = DatumGetHeapTupleHeader(row.value);
    expect({HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header)});
    if (group.row_type.oid == InvalidOid) group.row_type = row_type_;
    HeapTupleData tuple{HeapTupleHeaderGetDatumLength(header), {}, InvalidOid, header};
    heap_deform_tuple(&tuple, fields_, values_.data(), nulls_.data());
    for (int from = 0, to = 0; from < fields_->natts; ++from) {
      if (TupleDescAttr(fields_, from)->attisdropped) continue;
      values_[to] = values_[from];
      nulls_[to++] = nulls_[from];
    }
  }

  CallColumns call_;
  MemoryContext context_;
  std::string description_;
  std::vector<Storage> storages_;
  std::vector<int> literals_;  // the arguments that come as C strings
  RowType row_type_;
  TupleDesc fields_ = nullptr;
  std::array<Datum, MaxTupleAttributeNumber> values_;
  std::array<bool, MaxTupleAttributeNumber> nulls_;
};

Group* group_at(FunctionCallInfo fcinfo, int argument) {
  return PG_ARGISNULL(argument) ? nullptr : reinterpret_cast<Group*>(PG_GETARG_POINTER(argument));
}

// The first argument, or a new group in the aggregate's memory.
Group& own_group(FunctionCallInfo fcinfo) {
  if (Group* group = group_at(fcinfo, 0)) return *group;
  MemoryContext context = nullptr;
  if (AggCheckCallContext(fcinfo, &context) == 0) elog(ERROR, "table_of is an aggregate");
  return *new (MemoryContextAlloc(context, sizeof(Group))) Group{RowPacker(context)};
}

// A group as it passes from a parallel worker to its leader. The chunks follow.
struct SentGroup {
  int32 varlena_header;
  RowType row_type;
  uint64_t rows;
};

SentGroup* send(const Group& group) {
  const size_t size = sizeof(SentGroup) + group.rows.size();
  auto* sent = new (palloc0(size)) SentGroup{0, group.row_type, group.rows.rows()};
  SET_VARSIZE(sent, size);
  group.rows.write(reinterpret_cast<char*>(sent + 1));
  return sent;
}

}  // namespace

PGP_EXPORT(pgp_table_of_add) {
  Group& group = own_group(fcinfo);
  CallSite::of(fcinfo).add(group, fcinfo->args + 1);
  PG_RETURN_POINTER(&group);
}

PGP_EXPORT(pgp_table_of_serialize) { PG_RETURN_POINTER(send(*group_at(fcinfo, 0))); }

// Only the combine function gets the result, and takes the chunks as they were sent.
PGP_EXPORT(pgp_table_of_deserialize) {
  PG_RETURN_POINTER(PG_DETOAST_DATUM_COPY(PG_GETARG_DATUM(0)));
}

PGP_EXPORT(pgp_table_of_combine) {
  Group& group = own_group(fcinfo);
  if (PG_ARGISNULL(1)) PG_RETURN_POINTER(&group);
  const auto& sent = *reinterpret_cast<SentGroup*>(PG_GETARG_POINTER(1));
  if (group.row_type.oid == InvalidOid) group.row_type = sent.row_type;
  if (sent.row_type.oid != InvalidOid && sent.row_type != group.row_type) {
    TupleDesc own = group.row_type.fields();
    TupleDesc other = sent.row_type.fields();
    bool fits = false;
    entry_point([&] { fits = have_same_types(columns_of(own), columns_of(other)); });
    if (!fits) refuse_other_fields();
  }
  group.rows.add_chunks({reinterpret_cast<const char*>(&sent + 1), VARSIZE(&sent) - sizeof(sent)},
                        sent.rows);
  PG_RETURN_POINTER(&group);
}

PGP_EXPORT(pgp_table_of_finish) {
  const Group* group = group_at(fcinfo, 0);
  CallSite& site = CallSite::of(fcinfo);
  if (group != nullptr) site.expect(group->row_type);
  return make_table_value(site.description(), group != nullptr ? &group->rows : nullptr);
}

// The planner asks for the transition function's cost, which is its last look at an aggregate.
PGP_EXPORT(pgp_table_of_support) {
  auto* request = reinterpret_cast<Node*>(PG_GETARG_POINTER(0));
  if (IsA(request, SupportRequestCost))
    note_call_columns(castNode(SupportRequestCost, request)->root, nullptr);
  return 0;
}

}  // namespace pgp::pg
