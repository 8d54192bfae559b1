#include "pg/functions/match/feature_input.h"

#include "pg/base/settings.h"
#include "pg/reader/feature_writer.h"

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

// By the planner's estimate, and without the images of ids.
size_t expected_bytes(const PatternRequest& request) {
  const MatchColumns& columns = request.columns;
  match::Rows rows = FeatureWriter::make(columns.types, 1, columns.are_bits)->shape();
  rows.width = request.pattern.size();
  return static_cast<size_t>(std::min(columns.source.estimated_rows(), 1e12)) *
         (rows.value_bytes() + sizeof(int64_t));
}

FeatureRows stream(SqlCall& call, const PatternRequest& request, size_t kept_bytes,
                   MatchResults& results) {
  const MatchColumns& columns = request.columns;
  Reader reader(call, roles_of(columns, request.layout()));
  // Only a backend can order ids, so the engine keeps all ties until they are taken.
  const size_t take_every =
      std::min({32 * kMiB, call.available_for(workspace::kStreamedRows),
                engine_limits().host_bytes / workspace::kStreamedRows.divisor});
  std::optional<size_t> untaken_bytes;  // nothing if no rows can have been searched
  size_t dropped_bytes = 0;
  const auto take_matches = [&](const FeatureMetadata& so_far) {
    so_far.check_for(request.options, columns.source.argument());
    engine::StreamedMatches found = call.jobs().run(engine::TakeMatches{});
    for (match::Matches& matches : found.of_slices) results.take(std::move(matches));
    dropped_bytes += found.dropped_bytes;
  };
  reader.after_slice = [&](size_t bytes) {
    untaken_bytes = untaken_bytes.value_or(0) + bytes;
    if (*untaken_bytes < take_every) return;
    take_matches(reader.features());
    untaken_bytes = 0;
  };
  call.jobs().run(engine::StreamFeatures{request.query(match::kInfinity), kept_bytes});
  Decoded decoded = reader.read(columns.source);
  if (untaken_bytes) take_matches(decoded.features);
  FeatureRows rows = build_features(call, columns, std::move(decoded), request.layout());
  rows.is_whole = kept_bytes > 0 && dropped_bytes == 0;
  rows.input.bytes += dropped_bytes;
  return rows;
}

}  // namespace

std::string layout_of(const MatchColumns& columns, const FeatureOptions& options) {
  return concat("features, outcome ", static_cast<int>(columns.outcome),
                columns.are_bits ? ", bits" : "", options.keeps_incomplete ? ", incomplete" : "",
                options.sorts_ids || columns.types[0].is_integer() ? "" : ", unsorted ids");
}

Roles roles_of(const MatchColumns& columns, const FeatureOptions& options) {
  std::vector<ColumnRole> roles{{Role::kId, "a NULL id"}};
  if (columns.outcome == Outcome::kLabel) roles.push_back({Role::kLabel, "a NULL label"});
  if (columns.outcome == Outcome::kTarget) roles.push_back({Role::kTarget, "a NULL target"});
  roles.resize(columns.types.size(), {columns.are_bits ? Role::kBits : Role::kFeature});
  for (const size_t column : columns.nominals) roles[column].role = Role::kNominal;
  return Roles::of(columns.source, std::move(roles), options);
}

// The notice names no argument, so that a call with the same fault in both inputs sends one.
void notice_vector_texts(SqlCall& call, const MatchColumns& columns, const Decoded& decoded) {
  for (size_t i = 0; i < columns.nominals.size(); ++i) {
    const ValueList& values = decoded.values[engine::kOtherList + i];
    // The only nominal types of variable length are the strings.
    if (values.type().storage.length != -1 || !any_value(call, values, looks_like_vector)) continue;
    call.remark(
        {.message = concat("feature column ", columns.nominals[i] + 1 - columns.first_feature(),
                           " looks like [1,2,3], but is text, which is only equal or not"),
         .hint = "To compare its numbers, select translate(..., '[]', '{}')::float8[]."});
  }
}

FeatureRows build_features(SqlCall& call, const MatchColumns& columns, Decoded decoded,
                           const FeatureOptions& options) {
  notice_vector_texts(call, columns, decoded);
  FeatureMetadata& metadata = decoded.features;
  engine::BuildFeatures job{std::move(decoded.slice)};
  if (options.sorts_ids && !columns.types[0].is_integer()) {
    metadata.sorted_ids.emplace(call, decoded.values[engine::kKeyList], job.id_codes);
  }
  if (columns.outcome == Outcome::kLabel) {
    metadata.labels.emplace(call, decoded.values[engine::kItemList], job.label_codes);
  }
  for (size_t i = 0; i < columns.nominals.size(); ++i) {
    metadata.nominal_values.emplace_back(call, decoded.values[engine::kOtherList + i],
                                         job.nominal_codes.emplace_back());
    job.last.features->cardinalities[i] = metadata.nominal_values.back().size();
  }
  return {std::move(metadata), call.jobs().run(job)};
}

FeatureRows load_or_stream(SqlCall& call, const PatternRequest& request, MatchResults& results) {
  return call.load<FeatureMetadata>(
      request.columns.source, layout_of(request.columns, request.layout()),
      [&](const CacheLookup& lookup) {
        return stream(call, request, lookup.opened().allowance, results);
      },
      Streaming{expected_bytes(request)});
}

}  // namespace pgp::pg
