#include "pg/functions/match/knn_inputs.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "core/exec/sort.h"
#include "core/match/kernel_choice.h"
#include "pg/functions/match/example_sink.h"

namespace pgp::pg {
namespace {

// The code in `known` of each value of `others`; kNoCode for one that it lacks.
Buffer<Code> look_up(Call& call, const Dictionary& known, const Dictionary& others) {
  const Converter convert(others.type(), known.type());
  ValueList values(known.type());
  {
    const Scratch scratch;
    const InContext in_scratch(scratch);
    for (Code code = 0; code < others.size(); ++code) {
      call.check();
      values.push_back(convert(others.value(code)));
      scratch.reset();
    }
  }
  return known.find(call, values);
}

// Null unless `side` has a column of unknown width that `other` can tell it.
std::unique_ptr<match::FeatureTable> widen(Call& call, const ExampleTable& side,
                                           const ExampleTable& other) {
  const bool are_alike = side.column_widths.size() == other.column_widths.size();
  std::unique_ptr<match::FeatureTable> copy;
  size_t place = 0;
  for (size_t i = 0; i < side.column_widths.size(); ++i) {
    place += side.column_widths[i].value_or(0);
    if (side.column_widths[i]) continue;
    const size_t width = copy ? copy->width : side.width;
    const size_t added = are_alike ? other.column_widths[i].value_or(0)
                                   : other.width - std::min<size_t>(other.width, width);
    if (added == 0) continue;
    if (!copy) copy = side.copy(call);
    copy->insert_missing(call, place, added);
    place += added;
  }
  return copy;
}

}  // namespace

KnnInputs::KnnInputs(SqlCall& call, const TableExpr& table, const TableExpr& queries,
                     Outcome outcome, const match::MetricOptions& options, const match::Goal& goal)
    : call_(call),
      options_(options),
      goal_(goal),
      id_type_(call.arguments()),
      table_columns_(table, id_type_, outcome, match::info_of(options.metric)),
      query_columns_(queries, id_type_, Outcome::kNone, match::info_of(options.metric)),
      table_ids_(table_columns_.types[0], id_type_.type()),
      query_ids_(query_columns_.types[0], id_type_.type()) {
  table_columns_.check_comparable(query_columns_);
  const bool is_mixed = match::info_of(options.metric).is_mixed;
  table_ = load(table_columns_, is_mixed);
  anticipate_search();
  // A prediction has a row for every query, even for one that cannot be searched.
  queries_ = load(query_columns_, is_mixed || outcome != Outcome::kNone);
  if (!is_mixed) call.skip_rows(kNullFeature, queries_->incomplete_rows);
  match_widths();
  translate_codes();
  translate_ids();
  space_ = call.compute([&] {
    return std::make_unique<match::Space>(call, options, searched(), queries_->incomplete_rows > 0);
  });
}

std::shared_ptr<const ExampleTable> KnnInputs::load(const MatchColumns& columns,
                                                    bool keeps_incomplete) {
  const ExampleSink::Options sink_options{.keeps_incomplete = keeps_incomplete};
  auto loaded =
      call_.load<ExampleTable>(columns.source, ExampleSink::layout(columns, sink_options), [&] {
        ExampleSink sink(call_, columns, sink_options);
        call_.read(columns.source, sink);
        return sink.finish();
      });
  call_.skip_rows(kNoShares, loaded->check_for(options_, columns.source.argument()));
  return loaded;
}

void KnnInputs::anticipate_search() {
  const match::Space space(options_, table_->is_double);
  match::Rows queries = table_->rows();
  queries.count = static_cast<size_t>(std::min(query_columns_.source.estimated_rows(), 1e9));
  call_.anticipate(
      match::estimate_cost(call_, {space, table_->rows(), queries, goal_, table_.get()}));
}

void KnnInputs::match_widths() {
  if (table_->count() == 0 || queries_->count() == 0) return;
  widened_table_ = widen(call_, *table_, *queries_);
  widened_queries_ = widen(call_, *queries_, *table_);
  const size_t nominals = table_->cardinalities.size();
  const size_t width = asking().width;
  if (width != searched().width) {
    throw wrong_width(query_columns_.source.argument(), queries_->first_id, width + nominals,
                      concat("each row of ", table_columns_.source.argument()),
                      searched().width + nominals);
  }
  check_feature_limit("each row", width + nominals);
}

void KnnInputs::translate_codes() {
  const size_t nominals = table_->cardinalities.size();
  translated_codes_.resize(queries_->codes.size());
  for (size_t i = 0; i < nominals; ++i) {
    const Buffer<Code> known =
        look_up(call_, table_->nominal_values[i], queries_->nominal_values[i]);
    call_.parallel_ranges(queries_->count(), 65536, [&](size_t begin, size_t end, unsigned) {
      for (size_t place = begin * nominals + i; place < end * nominals; place += nominals) {
        const Code code = queries_->codes[place];
        translated_codes_[place] =
            code == kNoCode ? kNoCode : std::min(known[code], table_->cardinalities[i]);
      }
    });
  }
}

void KnnInputs::translate_ids() {
  if (!goal_.exclude_self || !table_->sorted_ids || !queries_->sorted_ids) return;
  const Buffer<Code> known = look_up(call_, *table_->sorted_ids, *queries_->sorted_ids);
  translated_ids_.resize(queries_->count());
  call_.parallel_ranges(queries_->count(), 65536, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) translated_ids_[i] = known[queries_->ids[i]];
  });
}

match::Problem KnnInputs::problem() const {
  match::Rows queries = asking().rows();
  queries.codes = translated_codes_.data();
  if (!translated_ids_.empty()) queries.ids = translated_ids_.data();
  const bool checks_queries = queries_->incomplete_rows > 0 || queries_->zero_rows > 0;
  return {*space_, searched().rows(), queries, goal_, &searched(), checks_queries};
}

Buffer<match::RowNumber> KnnInputs::query_order() const {
  const Buffer<int64_t>& ids = queries_->ids;
  Buffer<match::RowNumber> order(ids.size());
  std::atomic<bool> is_sorted = true;
  call_.parallel_ranges(ids.size(), kMiB, [&](size_t begin, size_t end, unsigned) {
    std::iota(order.data() + begin, order.data() + end, begin);
    if (!std::is_sorted(&ids[begin > 0 ? begin - 1 : 0], ids.data() + end)) is_sorted = false;
  });
  if (!is_sorted) {
    parallel_sort(call_, std::span<match::RowNumber>(order), [&](size_t left, size_t right) {
      return std::pair(ids[left], left) < std::pair(ids[right], right);
    });
  }
  return order;
}

Datum KnnInputs::id_of(const ExampleTable& side, const Converter& convert, size_t row) const {
  if (!side.sorted_ids) return id_type_.from_integer(side.ids[row]);
  return id_type_.from_value(convert(side.sorted_ids->value(side.ids[row])));
}

}  // namespace pgp::pg
