#include "pg/index/ordering.h"

#include "pg/base/scratch.h"
#include "pg/call/result_set.h"
#include "pg/index/method.h"

namespace pgp::pg {
namespace {

// A packed pattern is all doubles: the metric's number, the smoothing, and the pattern.
constexpr size_t kHeaderBytes = 2 * sizeof(double);

match::MetricOptions unpack_options(const FeatureColumn& features, std::string_view packed) {
  const size_t width = (packed.size() - std::min(packed.size(), kHeaderBytes)) / sizeof(double);
  if (width > 0 && width <= match::kMaxFeatures && packed.size() % sizeof(double) == 0) {
    const auto metric = load_unaligned<double>(packed.data());
    const auto smoothing = load_unaligned<double>(packed.data() + sizeof(double));
    if (metric >= 0 && metric < match::kMetrics.size() && smoothing >= 0) {
      const match::MetricInfo& info = match::kMetrics[static_cast<size_t>(metric)];
      if (!info.is_mixed && info.takes_bits() == features.holds_bits())
        return {info.metric, smoothing};
    }
  }
  throw Error(ErrorCode::kInvalidArgument, "the operator <~~> is internal to patternMatch",
              "Call patternMatch, which uses the index by itself.");
}

Buffer<double> unpack_pattern(std::string_view packed) {
  packed.remove_prefix(kHeaderBytes);
  Buffer<double> pattern(packed.size() / sizeof(double));
  std::memcpy(pattern.data(), packed.data(), packed.size());
  return pattern;
}

// What one use of the operator in a plan keeps between rows.
struct Site {
  FeatureColumn features;
  std::string packed{};
  std::optional<PatternDistance> distance{};
};

Site& site_of(FmgrInfo* function) {
  if (function->fn_extra == nullptr) {
    const std::optional<FeatureColumn> features = FeatureColumn::of(guarded([&] {
      Oid* types = nullptr;
      int count = 0;
      get_func_signature(function->fn_oid, &types, &count);
      return types[0];
    }));
    if (!features) throw std::logic_error("pg_patterns_distance is declared for another type");
    function->fn_extra = owned_by(function->fn_mcxt, std::unique_ptr<Site>(new Site{*features}));
  }
  return *static_cast<Site*>(function->fn_extra);
}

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

Datum pack_pattern(const match::MetricOptions& options, std::span<const double> pattern) {
  Buffer<double> packed;
  packed.push_back(static_cast<int>(options.metric));
  packed.push_back(options.smoothing);
  packed.append(pattern);
  return text_datum({reinterpret_cast<const char*>(packed.data()), packed.size() * sizeof(double)});
}

PatternDistance::PatternDistance(const FeatureColumn& features, std::string_view packed)
    : features_(features),
      options_(unpack_options(features, packed)),
      pattern_(unpack_pattern(packed)),
      query_(options_.metric, pattern_, pattern_.size()),
      row_(pattern_.size()),
      space_(options_, row_view().is_double),
      computer_(space_, row_view(), query_.rows()) {
  computer_.set_query(0);
}

match::Rows PatternDistance::row_view() const {
  match::Rows rows = features_.shape(pattern_.size());
  rows.values = row_.data();
  rows.count = 1;
  return rows;
}

double PatternDistance::of(const NumberRun& row) {
  if (row.count != pattern_.size()) return -match::kInfinity;
  const cpu::NumberSummary facts = features_.write_row(row, row_.data());
  if (!facts.all_finite) return -match::kInfinity;
  if (facts.may_be_negative && space_.info().is_divergence) {
    const match::Rows view = row_view();
    for (size_t i = 0; i < row.count; ++i) {
      if (view.number(0, i) < 0) return -match::kInfinity;
    }
  }
  return computer_.distance_to(0);
}

PGP_EXPORT(pgp_pattern_distance) {
  std::optional<double> distance;
  entry_point([&] {
    Site& site = site_of(fcinfo->flinfo);
    const std::string_view packed = varlena_bytes(PG_GETARG_DATUM(1));
    if (!site.distance || site.packed != packed) {
      site.packed = packed;
      site.distance.emplace(site.features, packed);
    }
    const NumberRun row = site.features.open(PG_GETARG_DATUM(0));
    if (row.packed != nullptr) distance = site.distance->of(row);
  });
  if (!distance) PG_RETURN_NULL();
  PG_RETURN_FLOAT8(*distance);
}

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
  if (row.is_incomplete || (!own_ && function_ == nullptr)) return {SortKey::Kind::kNull};
  return SortKey::of(own_ ? own_->of(row.numbers) : ask_pgvector(row.numbers));
}

}  // namespace pgp::pg
