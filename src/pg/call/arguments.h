// The values that a call passes for its function's arguments.
#pragma once

#include "core/base/error.h"
#include "pg/call/declaration.h"

namespace pgp::pg {

// A user's text in double quotes for a message, shortened if it is long.
std::string quoted(std::string_view text);

// Functions share the code that reads arguments, so one that a function lacks counts as NULL.
class Arguments {
 public:
  Arguments(FunctionCallInfo fcinfo, const Declaration& function);

  // In lower case.
  const std::string& function_name() const { return function_name_; }
  int position(std::string_view name) const { return function_.position(name); }
  TableRole role(std::string_view name) const { return declared({name, TEXTOID}).role; }
  // The type that was passed, for a polymorphic argument; InvalidOid if there is no such argument.
  Oid type(std::string_view name) const;

  // These three give what was passed, and nothing for NULL. texts() refuses a NULL element.
  std::optional<Datum> datum(std::string_view name) const;
  std::optional<std::string> text(std::string_view name) const;
  std::optional<std::vector<std::string>> texts(std::string_view name) const;

  // These give the function's default for NULL. They throw 22023 for a value that the declaration
  // does not allow, and 22004 for NULL in a required number.
  bool operator[](const BoolArgument& argument) const;
  std::optional<double> operator[](const Float8Argument& argument) const;
  std::optional<uint64_t> operator[](const IntArgument& argument) const;
  std::optional<uint64_t> operator[](const BigintArgument& argument) const;
  template <class Value>
  Value operator[](const OptionArgument<Value>& argument) const {
    std::vector<std::string> names;
    for (const auto& option : argument.options) names.emplace_back(option.first);
    return argument.options[option_index(argument, names)].second;
  }

 private:
  // The function's own form of a shared argument, which may have another default.
  Argument declared(const Argument& argument) const;
  template <class Number>
  std::optional<Number> number(const Argument& argument) const;
  size_t option_index(const Argument& argument, std::span<const std::string> names) const;

  FunctionCallInfo fcinfo_;
  const Declaration& function_;
  std::string function_name_;
};

// A 22023 that reads "<name> must <rule>, but is <value>".
template <class Value>
Error invalid_argument(std::string_view name, std::string_view rule, const Value& value,
                       std::string hint) {
  return {ErrorCode::kInvalidArgument, concat(name, " must ", rule, ", but is ", value),
          std::move(hint)};
}

}  // namespace pgp::pg
