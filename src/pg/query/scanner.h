// PostgreSQL's scanner of SQL tokens.
#pragma once

#include "pg/base/api.h"

extern "C" {
#include "common/keywords.h"
#include "parser/scanner.h"
}

namespace pgp::pg {

// Starts a scanner that leaves warnings about the text to the parser. Call it inside guarded().
inline core_yyscan_t start_scanner(const char* text, core_yy_extra_type& state) {
  core_yyscan_t scanner = scanner_init(text, &state, &ScanKeywords, ScanKeywordTokens);
#if PG_VERSION_NUM < 190000
  state.escape_string_warning = false;
#endif
  return scanner;
}

}  // namespace pgp::pg
