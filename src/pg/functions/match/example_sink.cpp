#include "pg/functions/match/example_sink.h"

#include "pg/base/settings.h"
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
  facts_.is_double = features_->shape().is_double;
  facts_.width = options_.pattern_width.value_or(0);
  slice_ = new_slice();
}

engine::TablePointer ExampleSink::new_slice() const {
  auto made = std::make_shared<match::FeatureTable>();
  features_->give_shape(*made, facts_.width);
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
  if (slice_->used_bytes() >= slice_bytes_) append_slice();
}

bool ExampleSink::accepts(const Datum* values, const bool* nulls,
                          const match::MetricOptions& options) {
  slice_->clear_rows();
  facts_.zero_rows = 0;
  decode(values, nulls);
  return slice_->count() > facts_.check_for(options, columns_.source.argument());
}

void ExampleSink::stream(match::PatternQuery query, size_t kept_bytes, MatchResults& results) {
  // Only a backend can order ids, so the engine keeps all ties until they are taken.
  const size_t take_every =
      std::min({32 * kMiB, call_.available_for(workspace::kStreamedRows),
                engine_limits().host_bytes / workspace::kStreamedRows.divisor});
  stream_.emplace(Stream{query.options, results, take_every, kept_bytes > 0});
  call_.jobs().run(engine::StreamExamples{std::move(query), kept_bytes});
}

void ExampleSink::take_matches() {
  facts_.check_for(stream_->options, columns_.source.argument());
  engine::StreamedMatches found = call_.jobs().run(engine::TakeMatches{});
  for (match::Matches& matches : found.of_slices) stream_->results.take(std::move(matches));
  stream_->dropped_bytes += found.dropped_bytes;
  stream_->untaken_bytes = 0;
}

void ExampleSink::read() {
  if (!may_feed(call_, columns_.source)) {
    call_.read(columns_.source, *this);
    return;
  }
  const uint64_t ticket = call_.jobs().run(engine::OpenExampleFeed{
      static_cast<size_t>(std::min(columns_.source.estimated_rows(), 1e12)), ids_.has_value(),
      labels_.has_value(), static_cast<uint32_t>(nominals_.size())});
  const RowFilterRecipe recipe = example_feed(ticket, columns_, options_);
  const uint64_t rows = call_.read(columns_.source, *this, &recipe);
  append_slice();
  slice_ = new_slice();
  std::vector<Interner*> listed;
  if (ids_) listed.push_back(&*ids_);
  if (labels_) listed.push_back(&*labels_);
  for (Interner& nominal : nominals_) listed.push_back(&nominal);
  take_in_feed(call_, rows - rows_seen_, listed);
  for (size_t i = 0; i < nominals_.size(); ++i) watch_nominal(i);
  if (stream_) take_matches();
}

void ExampleSink::watch_nominal(size_t nominal) {
  if (!vector_texts_[nominal].finds(nominals_[nominal].values())) return;
  call_.remark(vector_text_remark(columns_.nominals[nominal] + 1 - columns_.first_feature()));
}

void ExampleSink::append_slice() {
  call_.jobs().run(engine::AppendExamples{slice_});
  if (stream_ && (stream_->untaken_bytes += slice_->used_bytes()) >= stream_->take_every) {
    take_matches();
  }
  slice_->clear_rows(call_.jobs().slice_memory());
}

void ExampleSink::decode(const Datum* values, const bool* nulls) {
  ++rows_seen_;
  if (nulls[0]) return skip("a NULL id");
  if (columns_.outcome != Outcome::kNone && nulls[1]) {
    return skip(labels_ ? "a NULL label" : "a NULL target");
  }
  features_->open(values, nulls);
  bool is_complete = !features_->has_nulls();
  if (!is_complete && !options_.keeps_incomplete) return skip(kNullFeature);
  if (features_->width() != slice_->width || !has_rows_ || options_.keeps_incomplete) {
    check_width(values[0]);
  }
  if (const std::optional<size_t> index = features_->first_rounded_bigint()) {
    remark(rounded_bigint_remark(*index + 1 - columns_.first_feature()));
  }
  const cpu::NumberSummary seen = features_->write(*slice_);
  if (!seen.all_finite || seen.all_zero || (seen.may_be_negative && !facts_.first_negative)) {
    inspect_numbers(values[0], seen, is_complete);
  }
  for (size_t i = 0; i < nominals_.size(); ++i) {
    const size_t index = columns_.nominals[i];
    slice_->codes.push_back(nulls[index] ? kNoCode : nominals_[i].add(values[index]));
    is_complete = is_complete && !nulls[index];
    watch_nominal(i);
  }
  if (columns_.outcome != Outcome::kNone) slice_->outcomes.push_back(outcome_of(values));
  if (slice_->is_packed && options_.keeps_incomplete) {
    slice_->are_incomplete.push_back(is_complete ? 0 : 1);
  }
  if (!is_complete) {
    ++slice_->incomplete_rows;
    ++facts_.incomplete_rows;
  }
  slice_->add_row(id_of(values[0]));
  // The reader counts rows between its checks, and a wide row is worth many.
  if (slice_->width > 1024) call_.check();
}

void ExampleSink::check_width(Datum id) {
  const size_t features = features_->width() + nominals_.size();
  if (features > match::kMaxFeatures)
    check_feature_limit(describe_row(id), features, columns_.are_bits);
  features_->learn_widths([&](size_t place, size_t added) {
    if (!has_rows_) return;
    const engine::Gap gap{place, added};
    gap.insert_into(call_, *slice_);
    facts_.width = slice_->width;
    call_.jobs().run(engine::WidenExamples{gap});
  });
  if (!std::exchange(has_rows_, true)) {
    facts_.first_id = text_of_id(id);
    if (!options_.pattern_width) slice_->width = facts_.width = features_->width();
  }
  if (features_->width() != slice_->width) {
    throw wrong_width(
        columns_.source.argument(), text_of_id(id), features,
        options_.pattern_width ? "the pattern" : concat("the row with id ", facts_.first_id),
        slice_->width + nominals_.size(), columns_.are_bits);
  }
  if (features == 0 && !features_->has_null_column()) {
    throw Error(ErrorCode::kBadValue, concat(describe_row(id), " has no features"),
                concat("Leave out the rows whose ", columns_.are_bits ? "bit strings" : "arrays",
                       " are empty."));
  }
}

void ExampleSink::inspect_numbers(Datum id, const cpu::NumberSummary& seen, bool is_complete) {
  if (seen.all_zero) {
    facts_.zero_rows += is_complete ? 1 : 0;
    return;
  }
  const match::Rows rows = slice_->rows();
  std::optional<double> infinite;
  for (size_t column = 0; column < rows.width; ++column) {
    const double value = rows.number(rows.count, column);
    if (std::isinf(value)) infinite = value;
    if (value < 0 && is_complete && !facts_.first_negative) {
      facts_.first_negative = {text_of_id(id), value};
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
  return ids_ ? ids_->add(id) : unsorted_id(*slice_, columns_.types[0], id);
}

Examples ExampleSink::finish() {
  if (stream_ && stream_->untaken_bytes > 0) take_matches();
  engine::BuildExamples job;
  if (ids_) facts_.sorted_ids.emplace(call_, *ids_, job.id_codes);
  if (labels_) facts_.labels.emplace(call_, *labels_, job.label_codes);
  for (size_t i = 0; i < nominals_.size(); ++i) {
    facts_.nominal_values.emplace_back(call_, nominals_[i], job.nominal_codes.emplace_back());
    slice_->cardinalities[i] = facts_.nominal_values.back().size();
  }
  facts_.column_widths = features_->known_widths();
  slice_->number_types = features_->number_types();
  job.last_rows = std::move(slice_);
  Examples examples{std::move(facts_), call_.jobs().run(job)};
  if (stream_) {
    examples.is_whole = stream_->keeps_rows && stream_->dropped_bytes == 0;
    examples.input.bytes += stream_->dropped_bytes;
  }
  return examples;
}

}  // namespace pgp::pg
