// A SQL function's arguments, by name.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "pg/base/api.h"

namespace pgp::pg {

template <class Value>
struct Option {
  std::string_view name;
  Value value;
};

// Each getter gives nothing for NULL, and for an argument that the function does not have.
class Arguments {
 public:
  explicit Arguments(FunctionCallInfo fcinfo);

  // In lower case.
  const std::string& function_name() const { return function_name_; }
  // -1 if there is no such argument.
  int position(std::string_view name) const;
  // The type that was passed, for a polymorphic argument; InvalidOid if there is no such argument.
  Oid type(std::string_view name) const;

  std::optional<Datum> datum(std::string_view name) const;
  std::optional<bool> boolean(std::string_view name) const;
  // A float8. Throws 22023 for NaN.
  std::optional<double> number(std::string_view name) const;
  // An int or a bigint. Throws 22023 unless it is at least 1.
  std::optional<uint64_t> positive(std::string_view name) const;
  std::optional<std::string> text(std::string_view name) const;
  // A text[] whose elements may be NULL.
  std::optional<std::vector<std::optional<std::string>>> nullable_texts(
      std::string_view name) const;
  // A text[]. Throws 22023 for a NULL element.
  std::optional<std::vector<std::string>> texts(std::string_view name) const;

  // The option that a text names, in any letter case; the first for NULL. Throws 22023 otherwise.
  template <class Value, size_t kCount>
  Value option(std::string_view name, const Option<Value> (&options)[kCount]) const {
    std::vector<std::string_view> names;
    for (const Option<Value>& candidate : options) names.push_back(candidate.name);
    return options[option_index(name, names).value_or(0)].value;
  }
  std::optional<size_t> option_index(std::string_view name,
                                     std::span<const std::string_view> names) const;

 private:
  FunctionCallInfo fcinfo_;
  std::string function_name_;
  std::span<char*> names_;
  const Oid* declared_types_ = nullptr;
};

// A 22023 that reads "<name> must <rule>, but is <value>".
template <class Value>
Error invalid_argument(std::string_view name, std::string_view rule, const Value& value,
                       std::string hint) {
  return {ErrorCode::kInvalidArgument, concat(name, " must ", rule, ", but is ", value),
          std::move(hint)};
}

// A user's text in double quotes for a message, shortened if it is long.
std::string quoted(std::string_view text);

}  // namespace pgp::pg
