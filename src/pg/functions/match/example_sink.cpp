#include "pg/functions/match/example_sink.h"

#include "pg/feed/leader_feed.h"
#include "pg/functions/match/example_feed.h"

namespace pgp::pg {
namespace {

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
              "Cast a hash to bit(64), for hamming. Cast an id to text, for mixed_euclidean or "
              "gower. Subtract an offset from a quantity, or cast it to float8 to accept the "
              "rounding."};
}

}  // namespace

int64_t unsorted_id(match::FeatureTable& table, const ValueType& type, Datum id) {
  if (type.is_integer()) return type.integer(id);
  if (type.storage.by_value) return static_cast<int64_t>(id);
  return match::add_id_image(table.id_images, type.storage.image_of(id));
}

std::string ExampleSink::layout(const MatchColumns& columns, const Options& options) {
  return concat("examples, outcome ", static_cast<int>(columns.outcome),
                columns.are_bits ? ", bits" : "", options.keeps_incomplete ? ", incomplete" : "",
                options.sorts_ids || columns.types[0].is_integer() ? "" : ", unsorted ids");
}

ExampleSink::ExampleSink(SqlCall& call, const MatchColumns& columns, const Options& options)
    : call_(call),
      columns_(columns),
      options_(options),
      features_(FeatureDecoder::make(columns.types, columns.first_feature(), columns.are_bits)),
      slice_bytes_(call.jobs().slice_bytes()) {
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
  facts.is_double = features_->shape().is_double;
  facts.width = options_.pattern_width.value_or(0);
  slice = new_slice();
}

engine::TablePointer ExampleSink::new_slice() const {
  auto made = std::make_shared<match::FeatureTable>();
  features_->give_shape(*made, facts.width);
  made->cardinalities.resize(nominals_.size());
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
  decode(values, nulls);
  if (slice->used_bytes() >= slice_bytes_) append_slice();
}

void ExampleSink::read() {
  if (!may_feed(call_, columns_.source)) {
    call_.read(columns_.source, *this);
    return;
  }
  const RowFilterRecipe recipe = open_feed(call_.room_for(workspace::kFedRows));
  take_in_fed_rows(call_.read(columns_.source, *this, &recipe));
}

RowFilterRecipe ExampleSink::open_feed(size_t allowance) {
  const engine::OpenExampleFeed job{
      allowance, static_cast<size_t>(std::min(columns_.source.estimated_rows(), 1e12)),
      ids_.has_value(), labels_.has_value(), static_cast<uint32_t>(nominals_.size())};
  return example_feed(call_.jobs().run(job), columns_, options_);
}

void ExampleSink::take_in_fed_rows(uint64_t rows) {
  append_slice();
  slice = new_slice();
  std::vector<Interner*> listed;
  if (ids_) listed.push_back(&*ids_);
  if (labels_) listed.push_back(&*labels_);
  for (Interner& nominal : nominals_) listed.push_back(&nominal);
  take_in_feed(call_, rows - rows_seen, listed);
  for (size_t i = 0; i < nominals_.size(); ++i) watch_nominal(i);
}

void ExampleSink::watch_nominal(size_t nominal) {
  if (!vector_texts_[nominal].finds(nominals_[nominal].values())) return;
  call_.remark(vector_text_remark(columns_.nominals[nominal] + 1 - columns_.first_feature()));
}

void ExampleSink::append_slice() {
  engine::AppendExamples job{std::move(slice)};
  call_.jobs().run(job);
  slice = job.rows ? std::move(job.rows) : new_slice();
  slice->clear_rows(call_.jobs().slice_memory());
}

void ExampleSink::decode(const Datum* values, const bool* nulls) {
  ++rows_seen;
  if (nulls[0]) return skip("a NULL id");
  if (columns_.outcome != Outcome::kNone && nulls[1]) {
    return skip(labels_ ? "a NULL label" : "a NULL target");
  }
  features_->open(values, nulls);
  bool is_complete = !features_->has_nulls();
  if (!is_complete && !options_.keeps_incomplete) return skip(kNullFeature);
  if (features_->width() != slice->width || !has_rows_ || options_.keeps_incomplete) {
    check_width(values[0]);
  }
  if (const std::optional<size_t> index = features_->first_rounded_bigint()) {
    remark(rounded_bigint_remark(*index + 1 - columns_.first_feature()));
  }
  const cpu::NumberFacts seen = features_->write(*slice);
  if (!seen.all_finite || seen.all_zero || (seen.may_be_negative && !facts.first_negative)) {
    inspect_numbers(values[0], seen, is_complete);
  }
  for (size_t i = 0; i < nominals_.size(); ++i) {
    const size_t index = columns_.nominals[i];
    slice->codes.push_back(nulls[index] ? kNoCode : nominals_[i].add(values[index]));
    is_complete = is_complete && !nulls[index];
    watch_nominal(i);
  }
  if (columns_.outcome != Outcome::kNone) slice->outcomes.push_back(outcome_of(values));
  if (slice->is_packed && options_.keeps_incomplete) {
    slice->are_incomplete.push_back(is_complete ? 0 : 1);
  }
  if (!is_complete) {
    ++slice->incomplete_rows;
    ++facts.incomplete_rows;
  }
  slice->add_row(id_of(values[0]));
  // The reader counts rows between its checks, and a wide row is worth many.
  if (slice->width > 1024) call_.check();
}

void ExampleSink::check_width(Datum id) {
  const size_t features = features_->width() + nominals_.size();
  if (features > match::kMaxFeatures)
    check_feature_limit(describe_row(id), features, columns_.are_bits);
  features_->learn_widths([&](size_t place, size_t added) {
    if (!has_rows_) return;
    const engine::Gap gap{place, added};
    gap.insert_into(call_, *slice);
    facts.width = slice->width;
    if (call_.jobs().has_link()) call_.jobs().run(engine::WidenExamples{gap});
  });
  if (!std::exchange(has_rows_, true)) {
    facts.first_id = text_of_id(id);
    if (!options_.pattern_width) slice->width = facts.width = features_->width();
  }
  if (features_->width() != slice->width) {
    throw wrong_width(
        columns_.source.argument(), text_of_id(id), features,
        options_.pattern_width ? "the pattern" : concat("the row with id ", facts.first_id),
        slice->width + nominals_.size(), columns_.are_bits);
  }
  if (features == 0 && !features_->has_null_column()) {
    throw Error(ErrorCode::kBadValue, concat(describe_row(id), " has no features"),
                concat("Leave out the rows whose ", columns_.are_bits ? "bit strings" : "arrays",
                       " are empty."));
  }
}

void ExampleSink::inspect_numbers(Datum id, const cpu::NumberFacts& seen, bool is_complete) {
  if (seen.all_zero) {
    facts.zero_rows += is_complete ? 1 : 0;
    return;
  }
  const match::Rows rows = slice->rows();
  std::optional<double> infinite;
  for (size_t column = 0; column < rows.width; ++column) {
    const double value = rows.number(rows.count, column);
    if (std::isinf(value)) infinite = value;
    if (value < 0 && is_complete && !facts.first_negative) {
      facts.first_negative = {text_of_id(id), value};
    }
  }
  if (seen.all_finite) return;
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
  return ids_ ? ids_->add(id) : unsorted_id(*slice, columns_.types[0], id);
}

Examples ExampleSink::finish() {
  engine::BuildExamples job;
  if (ids_) facts.sorted_ids.emplace(call_, *ids_, job.id_codes);
  if (labels_) facts.labels.emplace(call_, *labels_, job.label_codes);
  for (size_t i = 0; i < nominals_.size(); ++i) {
    facts.nominal_values.emplace_back(call_, nominals_[i], job.nominal_codes.emplace_back());
    slice->cardinalities[i] = facts.nominal_values.back().size();
  }
  facts.column_widths = features_->known_widths();
  slice->number_types = features_->number_types();
  job.last_rows = std::move(slice);
  const engine::Built built = call_.jobs().run(job);
  return {std::move(facts), built};
}

}  // namespace pgp::pg
