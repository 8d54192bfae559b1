#include "pg/functions/match/example_sink.h"

namespace pgp::pg {
namespace {

// Replaces every `stride`-th of an interner's numbers, from `first` on, by its code.
template <class T>
Dictionary sort_and_recode(Call& call, const Interner& interner, Buffer<T>& numbers,
                           size_t first = 0, size_t stride = 1) {
  Buffer<Code> codes;
  Dictionary dictionary(call, interner, codes);
  call.parallel_ranges(numbers.size() / stride, 65536, [&](size_t begin, size_t end, unsigned) {
    for (size_t row = begin; row < end; ++row) {
      T& number = numbers[row * stride + first];
      if (number != kNoCode) number = codes[static_cast<size_t>(number)];
    }
  });
  return dictionary;
}

// As in [1,2,3] or {0.5, 2e-3}. The start of a long text is evidence enough.
bool looks_like_vector(Datum value) {
  const std::string_view text = varlena_bytes(value);
  const bool has_brackets = (text.starts_with('[') && text.ends_with(']')) ||
                            (text.starts_with('{') && text.ends_with('}'));
  if (!has_brackets) return false;
  const std::string_view start = text.substr(1, std::min<size_t>(text.size() - 2, 200));
  return start.find(',') != std::string_view::npos &&
         start.find_first_of("0123456789") != std::string_view::npos &&
         start.find_first_not_of("0123456789+-.eE, ") == std::string_view::npos;
}

// These count the feature columns from 1 and name no argument, so that a call with the same fault
// in both of its inputs sends one message.
Remark vector_text_remark(size_t feature_column) {
  return {.message = concat("feature column ", feature_column,
                            " looks like [1,2,3], but is text, which is only equal or not"),
          .hint = "To compare its numbers, select translate(..., '[]', '{}')::float8[]."};
}

Remark rounded_bigint_remark(size_t feature_column) {
  return {.is_warning = true,
          .message = concat(
              "feature column ", feature_column,
              " has a bigint that float8 cannot hold, so different values may count as equal"),
          .hint =
              "Cast a hash or an id to text, for mixed_euclidean or gower. Subtract an offset "
              "from a quantity, or cast it to float8 to accept the rounding."};
}

}  // namespace

std::string ExampleSink::layout(const MatchColumns& columns, const Options& options) {
  return concat("examples, outcome ", static_cast<int>(columns.outcome),
                options.keeps_incomplete ? ", incomplete" : "",
                options.sorts_ids || columns.types[0].is_integer() ? "" : ", unsorted ids");
}

ExampleSink::ExampleSink(Call& call, const MatchColumns& columns, const Options& options)
    : call_(call),
      columns_(columns),
      options_(options),
      numbers_(columns.types, columns.first_feature()) {
  if (!columns.types[0].is_integer() && options.sorts_ids) ids_.emplace(call, columns.types[0]);
  if (columns.outcome == Outcome::kLabel) labels_.emplace(call, columns.types[1]);
  if (columns.outcome == Outcome::kTarget) target_ = NumberColumn::of(columns.types[1]);
  nominals_.reserve(columns.nominals.size());
  for (const size_t index : columns.nominals) {
    const ValueType& type = columns.types[index];
    nominals_.emplace_back(call, type);
    // The only nominal types of variable length are the strings.
    vector_texts_.emplace_back(type.storage.length == -1 ? looks_like_vector : nullptr);
  }
  table = new_table();
}

std::shared_ptr<ExampleTable> ExampleSink::new_table() const {
  auto made = std::make_shared<ExampleTable>();
  made->is_double = numbers_.needs_double();
  made->width = options_.pattern_width.value_or(0);
  made->cardinalities.resize(nominals_.size());
  if (!columns_.types[0].is_integer() && !ids_) made->unsorted_ids.emplace(columns_.types[0]);
  return made;
}

std::string ExampleSink::text_of_id(Datum id) const {
  const ValueType& type = columns_.types[0];
  return type.is_integer() ? concat(type.integer(id)) : pg::quoted(TextCast(type)(id));
}

std::string ExampleSink::describe_row(Datum id) const {
  return concat("the row of ", columns_.source.argument(), " with id ", text_of_id(id));
}

void ExampleSink::row(const Datum* values, const bool* nulls) {
  if (nulls[0]) return skip("a NULL id");
  if (columns_.outcome != Outcome::kNone && nulls[1]) {
    return skip(labels_ ? "a NULL label" : "a NULL target");
  }
  numbers_.open(values, nulls);
  bool is_complete = !numbers_.has_nulls();
  if (!is_complete && !options_.keeps_incomplete) return skip(kNullFeature);
  if (numbers_.width() != table->width || !has_rows_ || options_.keeps_incomplete) {
    check_width(values[0]);
  }
  if (const std::optional<size_t> index = numbers_.first_rounded_bigint()) {
    remark(rounded_bigint_remark(*index + 1 - columns_.first_feature()));
  }
  const cpu::NumberFacts facts = numbers_.write(*table);
  if (!facts.all_finite || facts.all_zero || (facts.may_be_negative && !table->first_negative)) {
    inspect_numbers(values[0], facts, is_complete);
  }
  for (size_t i = 0; i < nominals_.size(); ++i) {
    const size_t index = columns_.nominals[i];
    table->codes.push_back(nulls[index] ? kNoCode : nominals_[i].add(values[index]));
    is_complete = is_complete && !nulls[index];
    if (vector_texts_[i].finds(nominals_[i].values())) {
      remark(vector_text_remark(index + 1 - columns_.first_feature()));
    }
  }
  if (columns_.outcome != Outcome::kNone) table->outcomes.push_back(outcome_of(values));
  table->incomplete_rows += is_complete ? 0 : 1;
  table->add_row(id_of(values[0]));
  // The reader counts rows between its checks, and a wide row is worth many.
  if (table->width > 1024) call_.check();
}

void ExampleSink::check_width(Datum id) {
  const size_t features = numbers_.width() + nominals_.size();
  if (features > match::kMaxFeatures) check_feature_limit(describe_row(id), features);
  numbers_.learn_widths([&](size_t place, size_t added) {
    if (has_rows_) table->insert_missing(call_, place, added);
  });
  if (!std::exchange(has_rows_, true)) {
    table->first_id = text_of_id(id);
    if (!options_.pattern_width) table->width = numbers_.width();
  }
  if (numbers_.width() != table->width) {
    throw wrong_width(
        columns_.source.argument(), text_of_id(id), features,
        options_.pattern_width ? "the pattern" : concat("the row with id ", table->first_id),
        table->width + nominals_.size());
  }
  if (features == 0 && !numbers_.has_null_column()) {
    throw Error(ErrorCode::kBadValue, concat(describe_row(id), " has no features"),
                "Leave out the rows whose arrays are empty.");
  }
}

void ExampleSink::inspect_numbers(Datum id, const cpu::NumberFacts& facts, bool is_complete) {
  if (facts.all_zero) {
    table->zero_rows += is_complete ? 1 : 0;
    return;
  }
  const match::Rows rows = table->rows();
  std::optional<double> infinite;
  for (size_t column = 0; column < rows.width; ++column) {
    const double value = rows.number(rows.count, column);
    if (std::isinf(value)) infinite = value;
    if (value < 0 && is_complete && !table->first_negative) {
      table->first_negative = {text_of_id(id), value};
    }
  }
  if (facts.all_finite) return;
  throw Error(ErrorCode::kBadValue, concat(describe_row(id), " holds ", infinite.value_or(NAN)),
              "Features must be finite. Replace such values by NULL, or leave their rows out.");
}

double ExampleSink::outcome_of(const Datum* values) {
  if (labels_) return labels_->add(values[1]);
  const double target = target_ ? target_->number(values[1]) : 0;
  if (std::isfinite(target)) return target;
  throw Error(ErrorCode::kBadValue, concat(describe_row(values[0]), " has the target ", target),
              "Targets must be finite. Leave such rows out.");
}

int64_t ExampleSink::id_of(Datum id) {
  if (ids_) return ids_->add(id);
  std::optional<ValueList>& unsorted = table->unsorted_ids;
  if (!unsorted) return columns_.types[0].integer(id);
  unsorted->push_back(id);
  return static_cast<int64_t>(unsorted->size()) - 1;
}

void ExampleSink::assign_codes() {
  if (ids_) table->sorted_ids = sort_and_recode(call_, *ids_, table->ids);
  if (labels_) table->labels = sort_and_recode(call_, *labels_, table->outcomes);
  for (size_t i = 0; i < nominals_.size(); ++i) {
    table->nominal_values.push_back(
        sort_and_recode(call_, nominals_[i], table->codes, i, nominals_.size()));
    table->cardinalities[i] = table->nominal_values.back().size();
  }
}

std::shared_ptr<ExampleTable> ExampleSink::finish() {
  assign_codes();
  table->column_widths = numbers_.known_widths();
  table->number_types = numbers_.number_types();
  table->shrink_to_fit();
  return std::move(table);
}

}  // namespace pgp::pg
