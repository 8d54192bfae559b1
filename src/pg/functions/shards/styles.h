// Styles are the settings that decide how values read and print: DateStyle, TimeZone and their kin.
//
// Styles differ between servers. So a shard reads the caller's arguments, and prints the results,
// in the caller's styles, and all other values travel in neutral ones.
#pragma once

#include "core/shards/items.h"
#include "pg/types/value_type.h"

namespace pgp::pg {

// The value of each such setting, in a fixed order. An empty list leaves them as they are.
using Styles = shards::Items;

Styles current_styles();
// A value prints in the neutral styles without loss, and the same on every server.
Styles neutral_styles();
// The neutral styles without lc_monetary. Text in them reads correctly on this server, in any
// styles.
Styles literal_styles();

// Puts the styles in force until the end of the scope, as far as they matter to values of `type`.
// Throws if this server lacks their time zone or locale.
class StyleScope : Immovable {
 public:
  StyleScope(const Styles& styles, const ValueType& type);
  ~StyleScope();

 private:
  int nest_level_;
};

}  // namespace pgp::pg
