// PostgreSQL's lists, trees and catalog rows in C++'s terms. Call these inside guarded().
#pragma once

#include <algorithm>
#include <span>

#include "pg/base/api.h"

namespace pgp::pg {

// The members of a list of pointers, which must not grow while they are in use.
template <class T = Node>
std::span<T*> members_of(const List* list) {
  static_assert(sizeof(ListCell) == sizeof(T*));
  return {list != NIL ? reinterpret_cast<T**>(list->elements) : nullptr, size_t(list_length(list))};
}

// For a list of OIDs or integers.
inline std::span<const ListCell> cells_of(const List* list) {
  return {list != NIL ? list->elements : nullptr, size_t(list_length(list))};
}

template <class... Members>
List* list_of(Members*... members) {
  List* list = NIL;
  ((list = lappend(list, members)), ...);
  return list;
}

template <class T>
Node* as_node(const T* tree) {
  return reinterpret_cast<Node*>(const_cast<T*>(tree));
}

template <class T>
T* copy_of(const T* tree) {
  return static_cast<T*>(copyObjectImpl(tree));
}

// A callback for the tree walkers and mutators, which before version 16 take one without a
// prototype.
template <class Result, class... Arguments>
auto as_walker(Result (*function)(Arguments...)) {
#if PG_VERSION_NUM >= 160000
  return function;
#else
  return reinterpret_cast<Result (*)()>(reinterpret_cast<void (*)()>(function));
#endif
}

// A copy of a catalog's row, or null if the object has just been dropped.
inline HeapTuple catalog_row(SysCacheIdentifier catalog, Oid object) {
  return SearchSysCacheCopy1(catalog, ObjectIdGetDatum(object));
}

template <class Form>
const Form& fields_in(HeapTuple row) {
  return *reinterpret_cast<Form*>(GETSTRUCT(row));
}

// A field of type text or pg_node_tree; empty for NULL.
inline const char* text_field(SysCacheIdentifier catalog, HeapTuple row, AttrNumber field) {
  bool is_null = false;
  const Datum value = SysCacheGetAttr(catalog, row, field, &is_null);
  return is_null ? "" : TextDatumGetCString(value);
}

// The symbol of a function in C. Empty for any other, whose body may be any text.
inline const char* symbol_of(HeapTuple function) {
  const bool is_c = fields_in<FormData_pg_proc>(function).prolang == ClanguageId;
  return is_c ? text_field(PROCOID, function, Anum_pg_proc_prosrc) : "";
}

}  // namespace pgp::pg
