#include "pg/query/query_parser.h"

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "pg/query/arguments.h"

extern "C" {
#include "catalog/namespace.h"
#include "common/keywords.h"
#include "nodes/nodeFuncs.h"
#include "nodes/params.h"
#include "parser/analyze.h"
#include "parser/scanner.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
}

namespace pgp::pg {
namespace {

constexpr const char* kOneQueryHint =
    "Give the name of a table or view, or one SELECT, WITH, VALUES or TABLE query.";

void point_into_query(void* source) {
  const int position = geterrposition();
  if (position <= 0) return;
  errposition(0);
  internalerrposition(position);
  internalerrquery(static_cast<const char*>(source));
}

// A word such as COMMIT is a statement, unless a table has that name.
bool is_one_word_statement(const char* word, size_t length) {
  static constexpr std::array kWords = {"abort",      "analyse", "analyze", "begin",
                                        "checkpoint", "cluster", "commit",  "rollback",
                                        "select",     "end",     "vacuum"};
  return std::any_of(kWords.begin(), kWords.end(), [&](const char* statement) {
    return strlen(statement) == length && pg_strncasecmp(statement, word, length) == 0 &&
           RelnameGetRelid(statement) == InvalidOid;
  });
}

// Whether the text is words joined by dots, with comments and semicolons allowed after them.
bool is_table_name(const char* text) {
  constexpr int kLastCharacterToken = 255;
  core_yy_extra_type state;
  core_yyscan_t scanner = scanner_init(text, &state, &ScanKeywords, ScanKeywordTokens);
  state.escape_string_warning = false;
  core_YYSTYPE value;
  int location = 0;
  int token = '.';
  int words = 0;
  const char* word = nullptr;
  for (; token == '.'; ++words) {
    if (core_yylex(&value, &location, scanner) <= kLastCharacterToken) return false;
    word = text + location;
    token = core_yylex(&value, &location, scanner);
  }
  while (token == ';') token = core_yylex(&value, &location, scanner);
  scanner_finish(scanner);
  return token == 0 && !(words == 1 && is_one_word_statement(word, strcspn(word, " \t\r\n;/-")));
}

struct Findings {
  const char* refused = nullptr;
  int highest_parameter = 0;
};

bool inspect_syntax(Node* node, void* argument) {
  if (node == nullptr) return false;
  auto& findings = *static_cast<Findings*>(argument);
  switch (nodeTag(node)) {
    case T_InsertStmt:
    case T_UpdateStmt:
    case T_DeleteStmt:
    case T_MergeStmt:
      findings.refused = "change data";
      return true;
    case T_IntoClause:
      findings.refused = "create a table";
      return true;
    case T_LockingClause:
      findings.refused = "lock rows";
      return true;
    case T_ParamRef:
      findings.highest_parameter =
          std::max(findings.highest_parameter, castNode(ParamRef, node)->number);
      return false;
    default:
      return raw_expression_tree_walker(node, as_walker(inspect_syntax), argument);
  }
}

// A view may hide FOR UPDATE from the syntax.
bool locks_rows(Node* node, void* /*argument*/) {
  if (node == nullptr) return false;
  if (!IsA(node, Query)) return expression_tree_walker(node, as_walker(locks_rows), nullptr);
  Query* query = castNode(Query, node);
  return query->rowMarks != NIL || query_tree_walker(query, as_walker(locks_rows), nullptr, 0);
}

[[noreturn]] void refuse(std::string_view argument, const std::string& text, const char* action) {
  throw Error(ErrorCode::kInvalidArgument,
              concat(argument, " must only read, but ", pg::quoted(text), " would ", action),
              kOneQueryHint);
}

ParamListInfo bind(std::span<const std::optional<std::string>> texts, std::span<const Oid> types) {
  ParamListInfo parameters = makeParamList(static_cast<int>(types.size()));
  for (size_t i = 0; i < types.size(); ++i) {
    const Oid type = types[i] == InvalidOid ? TEXTOID : types[i];
    Oid function = InvalidOid;
    Oid function_argument = InvalidOid;
    getTypeInputInfo(type, &function, &function_argument);
    char* text = texts[i] ? pstrdup(texts[i]->c_str()) : nullptr;
    parameters->params[i] = {OidInputFunctionCall(function, text, function_argument, -1),
                             text == nullptr, PARAM_FLAG_CONST, type};
  }
  return parameters;
}

}  // namespace

void guarded_in_query(const char* source, FunctionRef<void()> body) {
  ErrorContextCallback callback{error_context_stack, point_into_query, const_cast<char*>(source)};
  guarded([&] {
    error_context_stack = &callback;
    body();
  });
}

ParsedQuery parse_query(std::string_view argument, const std::string& text,
                        std::span<const std::optional<std::string>> parameters) {
  ParsedQuery parsed{};
  guarded_in_query(text.c_str(), [&] {
    parsed.source = psprintf(is_table_name(text.c_str()) ? "TABLE %s" : "%s", text.c_str());
  });
  guarded_in_query(parsed.source, [&] {
    List* statements = pg_parse_query(parsed.source);
    RawStmt* statement =
        list_length(statements) == 1 ? linitial_node(RawStmt, statements) : nullptr;
    if (statement == nullptr || !IsA(statement->stmt, SelectStmt)) {
      throw invalid_argument(argument, "be one query", pg::quoted(text), kOneQueryHint);
    }
    Findings findings;
    if (inspect_syntax(statement->stmt, &findings)) refuse(argument, text, findings.refused);
    if (static_cast<size_t>(findings.highest_parameter) > parameters.size()) {
      throw Error(ErrorCode::kInvalidArgument,
                  concat(argument, " uses $", findings.highest_parameter,
                         ", but the length of params is ", parameters.size()),
                  "Pass a value for each parameter, as in params => ARRAY['1', 'a'].");
    }

    Oid* types = nullptr;
    int count = 0;
    Query* query = parse_analyze_varparams(statement, parsed.source, &types, &count, nullptr);
    parsed.query = linitial_node(Query, QueryRewrite(query));
    if (locks_rows(reinterpret_cast<Node*>(parsed.query), nullptr)) {
      refuse(argument, text, "lock rows");
    }
    parsed.parameters = bind(parameters, {types, static_cast<size_t>(count)});
  });
  return parsed;
}

}  // namespace pgp::pg
