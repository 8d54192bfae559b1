#include "pg/query/query_parser.h"

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "pg/call/arguments.h"
#include "pg/query/scanner.h"
#include "pg/query/written_names.h"
#include "pg/types/array_view.h"

extern "C" {
#include "catalog/namespace.h"
#include "parser/analyze.h"
#include "parser/parse_type.h"
#include "utils/plancache.h"
}

namespace pgp::pg {
namespace {

constexpr const char* kOneQueryHint =
    "Give the name of a table or view, or one SELECT, WITH, VALUES or TABLE query.";

struct QueryContext : ErrorContextCallback {
  const char* source;
};

void point_into_query(void* argument) {
  const auto& context = *static_cast<const QueryContext*>(argument);
  if (const int position = geterrposition(); position > 0) {
    errposition(0);
    internalerrposition(position);
    internalerrquery(context.source);
  }
  hint_at_missing_name(context.source, context);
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
  core_yyscan_t scanner = start_scanner(text, state);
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

[[noreturn]] void refuse(const QueryText& query, const char* action) {
  throw Error(
      ErrorCode::kInvalidArgument,
      concat(query.argument, " must only read, but ", pg::quoted(query.text), " would ", action),
      kOneQueryHint);
}

// Returns the number of the highest parameter.
int check_syntax(const QueryText& query, const List* statements) {
  Node* statement =
      list_length(statements) == 1 ? linitial_node(RawStmt, statements)->stmt : nullptr;
  if (statement == nullptr || !IsA(statement, SelectStmt)) {
    throw invalid_argument(query.argument, "be one query", pg::quoted(query.text), kOneQueryHint);
  }
  Findings findings;
  if (inspect_syntax(statement, &findings)) refuse(query, findings.refused);
  return findings.highest_parameter;
}

// The same, and requires a value for each parameter.
int check_with_parameters(const QueryText& query, const List* statements) {
  const int highest = check_syntax(query, statements);
  const size_t given = query.parameters ? ArrayView(*query.parameters).size() : 0;
  if (static_cast<size_t>(highest) > given) {
    throw Error(ErrorCode::kInvalidArgument,
                concat(query.argument, " uses $", highest, ", but the length of params is ", given),
                "Pass a value for each parameter, as in params => ARRAY['1', 'a'].");
  }
  // An array of NULLs is tiny, however long.
  if (const auto budget = BudgetScope::current())
    budget->require(highest * (sizeof(Oid) + sizeof(ListCell)));
  return highest;
}

Const* read_parameter(Oid type, const char* text, MemoryContext lasting) {
  Type row = typeidType(type);
  const Datum value = stringTypeDatum(row, const_cast<char*>(text), -1);
  MemoryContext outer = MemoryContextSwitchTo(lasting);
  Const* constant =
      makeConst(type, -1, typeTypeCollation(row), typeLen(row),
                text == nullptr ? value : datumCopy(value, typeByVal(row), typeLen(row)),
                text == nullptr, typeByVal(row));
  MemoryContextSwitchTo(outer);
  ReleaseSysCache(row);
  return constant;
}

std::span<const Oid> infer_types(RawStmt* statement, const char* source) {
  Oid* types = nullptr;
  int count = 0;
  parse_analyze_varparams(statement, source, &types, &count, nullptr);
  return {types, static_cast<size_t>(count)};
}

// A constant for each parameter that the statement uses, of the type that its place calls for.
List* bind(RawStmt* statement, const char* source, Datum texts, MemoryContext lasting) {
  const std::span<const Oid> types = infer_types(statement, source);
  List* constants = NIL;
  ArrayView(texts).for_each(kTextStorage, [&](Datum value, bool is_null) {
    CHECK_FOR_INTERRUPTS();
    const size_t index = list_length(constants);
    if (index == types.size()) return;
    Const* constant =
        types[index] == InvalidOid
            ? nullptr
            : read_parameter(types[index], is_null ? nullptr : TextDatumGetCString(value), lasting);
    MemoryContext outer = MemoryContextSwitchTo(lasting);
    constants = lappend(constants, constant);
    MemoryContextSwitchTo(outer);
  });
  return constants;
}

void use_constants(ParseState* parser, void* constants) {
  parser->p_ref_hook_state = constants;
  parser->p_paramref_hook = [](ParseState* state, ParamRef* reference) -> Node* {
    const auto* values = static_cast<const List*>(state->p_ref_hook_state);
    if (reference->number < 1 || reference->number > list_length(values)) return nullptr;
    Const* constant = makeNode(Const);
    *constant = *list_nth_node(Const, values, reference->number - 1);
    constant->location = reference->location;
    return as_node(constant);
  };
}

const char* source_of(const QueryText& query) {
  const char* source = guarded([&] { return pnstrdup(query.text.data(), query.text.size()); });
  guarded_in_query(source, [&] {
    if (is_table_name(source)) source = psprintf("TABLE %s", source);
  });
  return source;
}

}  // namespace

void guarded_in_query(const char* source, FunctionRef<void()> body) {
  QueryContext callback{{error_context_stack, point_into_query, &callback}, source};
  guarded([&] {
    error_context_stack = &callback;
    body();
  });
}

std::span<const Oid> parameter_types(const QueryText& query) {
  const char* source = source_of(query);
  std::span<const Oid> types;
  guarded_in_query(source, [&] {
    List* statements = pg_parse_query(source);
    if (check_with_parameters(query, statements) == 0) return;
    types = infer_types(linitial_node(RawStmt, statements), source);
  });
  return types;
}

const char* checked_source(std::string_view written) {
  const QueryText query{"", written, std::nullopt};
  const char* source = source_of(query);
  // The analyzer would make a list of types as long as the highest parameter.
  constexpr int kMostParameters = 65535;
  if (guarded([&] { return check_syntax(query, pg_parse_query(source)); }) > kMostParameters) {
    refuse(query, "need too many parameters");
  }
  return source;
}

bool names_table(std::string_view written, const char* table) {
  const char* source = source_of({"", written, std::nullopt});
  const auto is_table = [&](Node* node) {
    return IsA(node, RangeVar) && castNode(RangeVar, node)->schemaname == nullptr &&
           std::strcmp(castNode(RangeVar, node)->relname, table) == 0;
  };
  return guarded([&] { return find_written(pg_parse_query(source), is_table, table) != nullptr; });
}

SPIPlanPtr parse_query(const QueryText& query, MemoryContext lasting) {
  const char* source = source_of(query);
  SPIPlanPtr plan = nullptr;
  guarded_in_query(source, [&] {
    // SPI would analyze any statement, and cannot tell the types of parameters.
    List* statements = pg_parse_query(source);
    List* constants =
        check_with_parameters(query, statements) > 0 && query.parameters
            ? bind(linitial_node(RawStmt, statements), source, *query.parameters, lasting)
            : NIL;
    const SPIPrepareOptions options{
        use_constants, constants, RAW_PARSE_DEFAULT,
        CURSOR_OPT_GENERIC_PLAN | (query.order == RowOrder::kAny ? CURSOR_OPT_PARALLEL_OK : 0)};
    SPI_connect();
    plan = SPI_prepare_extended(source, &options);
    auto* prepared = static_cast<CachedPlanSource*>(linitial(SPI_plan_get_plan_sources(plan)));
    // The decoders rely on the columns' types, even if SPI has to analyze the query again.
    prepared->fixed_result = true;
    if (locks_rows(static_cast<Node*>(linitial(prepared->query_list)), nullptr)) {
      plan = nullptr;
    } else {
      SPI_keepplan(plan);
    }
    SPI_finish();
  });
  if (plan == nullptr) refuse(query, "lock rows");
  return plan;
}

}  // namespace pgp::pg
