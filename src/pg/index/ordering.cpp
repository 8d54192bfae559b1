#include "pg/index/ordering.h"

#include "pg/index/method.h"

namespace pgp::pg {
namespace {

match::Metric metric_of(Strategy strategy) {
  switch (strategy) {
    case Strategy::kCosine:
      return match::Metric::kCosine;
    case Strategy::kInnerProduct:
      return match::Metric::kInnerProduct;
    case Strategy::kL1:
      return match::Metric::kL1;
    case Strategy::kHamming:
      return match::Metric::kHamming;
    case Strategy::kJaccard:
      return match::Metric::kJaccard;
    default:
      return match::Metric::kL2;
  }
}

}  // namespace

Ordering::Ordering(const FeatureColumn& features, const ScanKeyData* key) : features_(features) {
  if (key == nullptr || (key->sk_flags & SK_ISNULL) != 0) return;
  const auto strategy = static_cast<Strategy>(key->sk_strategy);
  if (strategy == Strategy::kPatternMatch) {
    own_.emplace(features, varlena_bytes(key->sk_argument));
    options_ = own_->options();
    pattern_.append(own_->pattern());
    return;
  }
  options_.metric = metric_of(strategy);
  function_ = const_cast<FmgrInfo*>(&key->sk_func);
  kTextStorage.append_image(argument_, varlena_bytes(key->sk_argument));
  row_.append(argument_);
  const NumberRun run = features.open(PointerGetDatum(argument_.data()));
  width_ = run.count;
  if (width_ > match::kMaxFeatures) return;
  pattern_.resize(width_);
  features.write_pattern(run, pattern_.data());
}

// A row of the same width has the argument's header, and its numbers are the last bytes.
double Ordering::ask_pgvector(const NumberRun& row) {
  if (row.count != width_) return -match::kInfinity;
  const size_t bytes = features_.stored_bytes(width_);
  std::memcpy(row_.data() + VARSIZE(row_.data()) - bytes, row.packed, bytes);
  return guarded([&] {
    return DatumGetFloat8(
        FunctionCall2(function_, PointerGetDatum(row_.data()), PointerGetDatum(argument_.data())));
  });
}

SortKey Ordering::of(const StoredRow& row) {
  if (!own_ && function_ == nullptr) return {.distance = 0};
  if (row.is_incomplete) return {SortKey::Kind::kNull};
  const double distance = own_ ? own_->of(row.numbers) : ask_pgvector(row.numbers);
  return std::isnan(distance) ? SortKey{SortKey::Kind::kNan} : SortKey{.distance = distance};
}

}  // namespace pgp::pg
