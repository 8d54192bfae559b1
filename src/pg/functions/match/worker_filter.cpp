#include "pg/functions/match/worker_filter.h"

#include "cpu/match/row_screen.h"
#include "pg/functions/match/feature_decoder.h"

namespace pgp::pg {
namespace {

// The pattern follows it.
struct Request {
  match::MetricOptions options;
  match::Goal goal;
};

Buffer<double> pattern_in(std::string_view state) {
  Buffer<double> pattern((state.size() - sizeof(Request)) / sizeof(double));
  std::memcpy(pattern.data(), state.data() + sizeof(Request), pattern.size() * sizeof(double));
  return pattern;
}

// Whatever is unusual goes to the leader, which counts it, warns of it or raises the error.
class MatchFilter : public RowFilter {
 public:
  MatchFilter(std::span<const ValueType> columns, const Request& request,
              std::span<const double> pattern)
      : features_(
            FeatureDecoder::make(columns, 1, match::info_of(request.options.metric).takes_bits())),
        screen_(request.options, features_->shape().is_double, pattern, request.goal),
        is_divergence_(match::info_of(request.options.metric).is_divergence) {}

  bool keeps(const Datum* values, const bool* nulls) override {
    if (nulls[0]) return true;
    features_->open(values, nulls);
    if (features_->has_nulls() || features_->width() != screen_.table().width) return true;
    if (features_->first_rounded_bigint()) return true;
    const cpu::NumberFacts facts = features_->write(screen_.table());
    if (!facts.all_finite || (is_divergence_ && (facts.may_be_negative || facts.all_zero))) {
      return true;
    }
    return screen_.admits_next_row();
  }

 private:
  std::unique_ptr<FeatureDecoder> features_;
  cpu::RowScreen screen_;
  bool is_divergence_;
};

}  // namespace

RowFilterRecipe worker_filter(const match::MetricOptions& options, const match::Goal& goal,
                              std::span<const double> pattern) {
  std::string state = state_of(Request{options, goal});
  state.append(reinterpret_cast<const char*>(pattern.data()), pattern.size_bytes());
  return {"pgp_make_match_filter", std::move(state)};
}

// The asm label gives it a name that a worker can look up.
__attribute__((visibility("default")))
RowFilterRecipe::Make make_match_filter asm("pgp_make_match_filter");

std::unique_ptr<RowFilter> make_match_filter(std::span<const ValueType> columns,
                                             std::string_view state) {
  return std::make_unique<MatchFilter>(columns, load_unaligned<Request>(state.data()),
                                       pattern_in(state));
}

}  // namespace pgp::pg
