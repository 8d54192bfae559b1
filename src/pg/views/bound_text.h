// A table expression in a form that means the same under every search_path.
#pragma once

#include "pg/base/nodes.h"

namespace pgp::pg {

struct BindingRules {
  bool allows_temporary = false;  // tables
  // Whether a name must be one that no other search_path could give another meaning.
  bool needs_certainty = false;
  // The names of the WITH queries around the call, as String nodes.
  const List* outer_with = NIL;
};

// An expression that gives the text with every name qualified, and that names each relation as a
// regclass. PostgreSQL then records the dependencies, and follows a rename. Null if the text is to
// stay as it is: if it is faulty now, or breaks one of the rules. Call inside guarded().
Node* bind_text(const char* text, const BindingRules& rules);

}  // namespace pgp::pg
