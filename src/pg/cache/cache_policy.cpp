#include "pg/cache/cache_policy.h"

#include <algorithm>

extern "C" {
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "nodes/params.h"
#include "nodes/plannodes.h"
#include "optimizer/optimizer.h"
#include "utils/bytea.h"
#include "utils/float.h"
}

namespace pgp::pg {
namespace {

bool is_built_in(Oid object) { return object < FirstUnpinnedObjectId; }

// An aggregate is declared immutable whatever its transition function does.
bool is_opaque_aggregate(Node* node) {
  return (IsA(node, Aggref) && !is_built_in(castNode(Aggref, node)->aggfnoid)) ||
         (IsA(node, WindowFunc) && !is_built_in(castNode(WindowFunc, node)->winfnoid));
}

bool varies_between_reads(Node* node) {
  return is_opaque_aggregate(node) || IsA(node, TableSampleClause);
}

bool varies_between_statements(Node* node) {
  if (IsA(node, Query)) {
    const Query* query = castNode(Query, node);
    return query->hasRowSecurity || query->limitCount != nullptr || query->limitOffset != nullptr;
  }
  // XML follows settings, and a domain's constraints may change.
  return (IsA(node, Var) && castNode(Var, node)->varattno < 0) || IsA(node, XmlExpr) ||
         IsA(node, TableFunc) || IsA(node, CoerceToDomain) || IsA(node, FieldSelect) ||
         IsA(node, RowExpr) || varies_between_reads(node);
}

using NodeTest = bool (*)(Node*);

bool any_node(Node* node, void* test) {
  if (node == nullptr) return false;
  if ((*static_cast<NodeTest*>(test))(node)) return true;
  return IsA(node, Query) ? query_tree_walker(castNode(Query, node), as_walker(any_node), test, 0)
                          : expression_tree_walker(node, as_walker(any_node), test);
}

// How rows compare changes with ALTER TYPE, of which the cache hears nothing.
bool holds_rows(const ValueType& type) {
  const ValueType scalar = type.element().value_or(type);
  return guarded([&] { return type_is_rowtype(scalar.oid); });
}

template <class Visit>
void for_each_relation(const TableExpr& table, const Visit& visit) {
  const List* entries = table.plan()->rtable;
  for (int i = 0; i < list_length(entries); ++i) {
    const RangeTblEntry* entry = list_nth_node(RangeTblEntry, entries, i);
    if (entry->relid != InvalidOid) visit(*entry);
  }
}

}  // namespace

std::string cache_key(const TableExpr& table, std::string_view layout) {
  const ParsedQuery& parsed = table.parsed();
  // Some immutable output functions follow these two settings.
  std::string key = concat(layout, ' ', GetUserId(), ' ', extra_float_digits, ' ', bytea_output,
                           ' ', guarded([&] { return nodeToString(parsed.query); }));
  for (int i = 0; i < parsed.parameters->numParams; ++i) {
    const ParamExternData& parameter = parsed.parameters->params[i];
    const Storage storage = ValueType::of(parameter.ptype, InvalidOid).storage;
    if (parameter.isnull) {
      key += " null";
    } else if (storage.by_value) {
      key += concat(' ', parameter.value);
    } else {
      const std::string_view image = storage.image_of(parameter.value);
      key += concat(' ', image.size(), ':', image);
    }
  }
  return key;
}

bool is_stable(const TableExpr& table) {
  auto* query = reinterpret_cast<Node*>(table.parsed().query);
  NodeTest test = varies_between_reads;
  return guarded([&] { return !contain_volatile_functions(query) && !any_node(query, &test); });
}

bool depends_only_on_tables(const TableExpr& table) {
  // A serializable transaction has to take the predicate locks of a real read.
  if (IsolationIsSerializable()) return false;
  auto* query = reinterpret_cast<Node*>(table.parsed().query);
  NodeTest test = varies_between_statements;
  if (guarded([&] { return contain_mutable_functions(query) || any_node(query, &test); })) {
    return false;
  }
  for (const Column& column : table.columns()) {
    if (holds_rows(column.type)) return false;
  }
  bool all_plain = !table.plan()->dependsOnRole;
  for_each_relation(table, [&](const RangeTblEntry& entry) {
    const char kind = guarded([&] { return get_rel_relkind(entry.relid); });
    all_plain = all_plain && !IsCatalogRelationOid(entry.relid) &&
                (kind == RELKIND_RELATION || kind == RELKIND_MATVIEW || kind == RELKIND_VIEW ||
                 kind == RELKIND_PARTITIONED_TABLE);
  });
  return all_plain;
}

std::vector<Oid> relations_of(const TableExpr& table) {
  std::vector<Oid> relations;
  for_each_relation(table, [&](const RangeTblEntry& entry) { relations.push_back(entry.relid); });
  std::sort(relations.begin(), relations.end());
  relations.erase(std::unique(relations.begin(), relations.end()), relations.end());
  return relations;
}

}  // namespace pgp::pg
