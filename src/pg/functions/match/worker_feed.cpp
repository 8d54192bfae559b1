#include "pg/functions/match/worker_feed.h"

#include "pg/engine/feed_link.h"
#include "pg/functions/match/example_sink.h"

namespace pgp::pg {
namespace {

struct Request {
  uint64_t ticket;
  size_t width;
  bool are_bits;
};

// The leader gets whatever its facts, notices and errors depend on: the first row, the first with a
// negative value, and all that are unusual. It also gets the rows that the engine does not take.
class Feed : public RowFilter {
 public:
  Feed(std::span<const ValueType> columns, const Request& request)
      : id_(columns[0]),
        features_(FeatureDecoder::make(columns, 1, request.are_bits)),
        job_{request.ticket, std::make_shared<match::FeatureTable>()} {
    features_->give_shape(*job_.rows, request.width);
  }

  bool keeps(const Datum* values, const bool* nulls) override {
    if (!link_.is_open() || nulls[0]) return true;
    match::FeatureTable& slice = *job_.rows;
    features_->open(values, nulls);
    if (features_->has_nulls() || features_->width() != slice.width) return true;
    if (features_->first_rounded_bigint() || !std::exchange(has_passed_row_, true)) return true;
    const cpu::NumberFacts facts = features_->write(slice);
    if (!facts.all_finite || facts.all_zero) return true;
    if (facts.may_be_negative && !has_passed_negative_) {
      has_passed_negative_ = is_negative(slice.rows());
      return true;
    }
    slice.add_row(unsorted_id(slice, id_, values[0]));
    if (slice.used_bytes() >= engine::kSliceBytes) send(false);
    return false;
  }

  void finish() override {
    if (link_.is_open()) send(true);
  }

 private:
  // Of the row that was written last, and is not yet counted.
  static bool is_negative(const match::Rows& rows) {
    for (size_t column = 0; column < rows.width; ++column) {
      if (rows.number(rows.count, column) < 0) return true;
    }
    return false;
  }

  void send(bool is_last) { job_.rows->clear_rows(link_.send(job_, is_last)); }

  ValueType id_;
  std::unique_ptr<FeatureDecoder> features_;
  engine::FeedExamples job_;
  FeedLink<engine::FeedExamples> link_;
  bool has_passed_row_ = false;
  bool has_passed_negative_ = false;
};

}  // namespace

RowFilterRecipe worker_feed(uint64_t ticket, size_t width, bool are_bits) {
  const Request request{ticket, width, are_bits};
  return {"pgp_make_match_feed", {reinterpret_cast<const char*>(&request), sizeof(request)}};
}

// The asm label gives it a name that a worker can look up.
__attribute__((visibility("default")))
RowFilterRecipe::Make make_match_feed asm("pgp_make_match_feed");

std::unique_ptr<RowFilter> make_match_feed(std::span<const ValueType> columns,
                                           std::string_view state) {
  return std::make_unique<Feed>(columns, load_unaligned<Request>(state.data()));
}

}  // namespace pgp::pg
