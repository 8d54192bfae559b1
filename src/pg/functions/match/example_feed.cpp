#include "pg/functions/match/example_feed.h"

#include "pg/feed/worker_feed.h"

namespace pgp::pg {
namespace {

// The positions of the nominal columns follow it.
struct Request {
  uint64_t ticket;
  ExampleSink::Options options;
  Outcome outcome;
  size_t first_feature;
  bool are_bits;
};

// The leader gets whatever its facts, notices and errors depend on: the first row, the first with a
// negative value, and all that are unusual.
class ExampleFeed : public WorkerFeed {
 public:
  ExampleFeed(std::span<const ValueType> columns, const Request& request,
              std::vector<size_t> nominals)
      : WorkerFeed(request.ticket),
        request_(request),
        id_(columns[0]),
        lists_ids_(request.options.sorts_ids && !id_.is_integer()),
        nominals_(std::move(nominals)),
        features_(FeatureDecoder::make(columns, request.first_feature, request.are_bits)),
        job_{{}, std::make_shared<match::FeatureTable>()} {
    if (lists_ids_) listed.emplace_back(id_);
    if (request.outcome == Outcome::kLabel) listed.emplace_back(columns[1]);
    if (request.outcome == Outcome::kTarget) target_ = NumberColumn::of(columns[1]);
    for (const size_t index : nominals_) listed.emplace_back(columns[index]);
    job_.rows->cardinalities.resize(nominals_.size());
  }

 private:
  std::optional<size_t> feed(const Datum* values, const bool* nulls) override {
    const auto is_null = [&](size_t index) { return nulls[index]; };
    if (nulls[0] || nulls[request_.first_feature - 1] || std::ranges::any_of(nominals_, is_null) ||
        !write_numbers(values, nulls)) {
      return std::nullopt;
    }
    match::FeatureTable& slice = *job_.rows;
    if (target_) {
      const double target = target_->number(values[1]);
      if (!std::isfinite(target)) return std::nullopt;
      slice.outcomes.push_back(target);
    }
    auto column = listed.begin();
    const int64_t id = lists_ids_ ? column++->add(values[0]) : unsorted_id(slice, id_, values[0]);
    if (request_.outcome == Outcome::kLabel) slice.outcomes.push_back(column++->add(values[1]));
    for (const size_t index : nominals_) slice.codes.push_back(column++->add(values[index]));
    if (slice.is_packed && request_.options.keeps_incomplete) slice.are_incomplete.push_back(0);
    slice.add_row(id);
    return slice.used_bytes();
  }

  // Returns whether they are usual.
  bool write_numbers(const Datum* values, const bool* nulls) {
    match::FeatureTable& slice = *job_.rows;
    features_->open(values, nulls);
    if (features_->has_nulls() || features_->first_rounded_bigint()) return false;
    if (features_->width() > match::kMaxFeatures) return false;
    if (!std::exchange(has_passed_row_, true)) {
      features_->give_shape(slice, request_.options.pattern_width.value_or(features_->width()));
      return false;
    }
    if (features_->width() != slice.width) return false;
    const cpu::NumberSummary facts = features_->write(slice);
    if (!facts.all_finite || facts.all_zero) return false;
    if (!facts.may_be_negative || has_passed_negative_) return true;
    has_passed_negative_ = is_negative(slice.rows());
    return false;
  }

  // Of the row that was written last, and is not yet counted.
  static bool is_negative(const match::Rows& rows) {
    for (size_t column = 0; column < rows.width; ++column) {
      if (rows.number(rows.count, column) < 0) return true;
    }
    return false;
  }

  void send_slice(engine::FeedHead head) override {
    job_.head = std::move(head);
    job_.rows->clear_rows(send(job_));
  }

  Request request_;
  ValueType id_;
  bool lists_ids_;
  std::vector<size_t> nominals_;
  std::optional<NumberColumn> target_;
  std::unique_ptr<FeatureDecoder> features_;
  engine::FeedExamples job_;
  bool has_passed_row_ = false;
  bool has_passed_negative_ = false;
};

}  // namespace

RowFilterRecipe example_feed(uint64_t ticket, const MatchColumns& columns,
                             const ExampleSink::Options& options) {
  std::string state = state_of(
      Request{ticket, options, columns.outcome, columns.first_feature(), columns.are_bits});
  for (const size_t index : columns.nominals) state += state_of(index);
  return {"pgp_make_example_feed", std::move(state)};
}

// The asm label gives it a name that a worker can look up.
__attribute__((visibility("default")))
RowFilterRecipe::Make make_example_feed asm("pgp_make_example_feed");

std::unique_ptr<RowFilter> make_example_feed(std::span<const ValueType> columns,
                                             std::string_view state) {
  std::vector<size_t> nominals;
  for (size_t place = sizeof(Request); place < state.size(); place += sizeof(size_t)) {
    nominals.push_back(load_unaligned<size_t>(&state[place]));
  }
  return std::make_unique<ExampleFeed>(columns, load_unaligned<Request>(state.data()),
                                       std::move(nominals));
}

}  // namespace pgp::pg
