// The metrics, and the options that change what a distance means.
//
// To add a metric, give it a row in kMetrics and its formula in distance.cpp. The tiled and tensor
// kernels know only the Transform and the Form that the row names, and the scan is skipped for a
// metric that has no entry in scan_bounds-inl.h. The metrics of bits have kernels of their own.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

namespace pgp::match {

enum class Metric : uint8_t {
  kL2,
  kL1,
  kChebyshev,
  kCosine,
  kCorrelation,
  kInnerProduct,
  kKl,
  kJensenShannon,
  kKlSkipZeros,
  kMixedEuclidean,
  kGower,
  kHamming,
  kJaccard,
};

enum class Scale : uint8_t { kNone, kZscore, kRange };
enum class Missing : uint8_t { kImpute, kSkip };

// What a kernel does to each row on its own, before it compares pairs.
enum class Transform : uint8_t {
  kIdentity,
  kUnitLength,
  kCentredUnitLength,
  kShares,       // scaled to sum 1
  kLogShares,    // a query's shares against the negated logarithms of a row's
  kLogsAndMask,  // twice as wide: (p, p ln p) against (-ln x, 1), or (0, 0) where x is 0
};

// How a kernel combines two transformed rows.
enum class Form : uint8_t {
  kSquares,   // of the differences
  kAbsolute,  // likewise
  kLargest,   // likewise
  kProduct,
  kMixtureEntropy,
  kSquaresOfPresent,  // these two ignore a feature that is missing on either side
  kMeanOfPresent,
  kDifferingBits,
  kShareOfDifferingBits,  // among those that either side has
};

constexpr bool takes_bits(Form form) { return form >= Form::kDifferingBits; }

// Whether a mixed metric can have this form.
constexpr bool takes_nominals(Form form) {
  return form == Form::kSquares || form == Form::kAbsolute || form == Form::kSquaresOfPresent ||
         form == Form::kMeanOfPresent;
}

struct MetricInfo {
  Metric metric;
  std::string_view name;
  std::string_view alias;
  Transform transform;
  Form form;
  bool is_mixed = false;       // takes nominal features and missing values
  bool is_divergence = false;  // takes smoothing, and no negative values
  bool can_be_negative = false;

  constexpr bool takes_bits() const { return match::takes_bits(form); }
  // A row that sums to 0 has no shares.
  constexpr bool needs_shares() const {
    return transform == Transform::kShares || transform == Transform::kLogShares;
  }
};

inline constexpr std::array<MetricInfo, 13> kMetrics{{
    {Metric::kL2, "l2", "euclidean", Transform::kIdentity, Form::kSquares},
    {Metric::kL1, "l1", "manhattan", Transform::kIdentity, Form::kAbsolute},
    {Metric::kChebyshev, "chebyshev", "", Transform::kIdentity, Form::kLargest},
    {Metric::kCosine, "cosine", "", Transform::kUnitLength, Form::kSquares},
    {Metric::kCorrelation, "correlation", "", Transform::kCentredUnitLength, Form::kSquares},
    {.metric = Metric::kInnerProduct,
     .name = "inner_product",
     .alias = "",
     .transform = Transform::kIdentity,
     .form = Form::kProduct,
     .can_be_negative = true},
    {.metric = Metric::kKl,
     .name = "kl",
     .alias = "",
     .transform = Transform::kLogShares,
     .form = Form::kProduct,
     .is_divergence = true},
    {.metric = Metric::kJensenShannon,
     .name = "jensen_shannon",
     .alias = "",
     .transform = Transform::kShares,
     .form = Form::kMixtureEntropy,
     .is_divergence = true},
    {.metric = Metric::kKlSkipZeros,
     .name = "kl_skip_zeros",
     .alias = "",
     .transform = Transform::kLogsAndMask,
     .form = Form::kProduct,
     .is_divergence = true,
     .can_be_negative = true},
    {.metric = Metric::kMixedEuclidean,
     .name = "mixed_euclidean",
     .alias = "",
     .transform = Transform::kIdentity,
     .form = Form::kSquares,
     .is_mixed = true},
    {.metric = Metric::kGower,
     .name = "gower",
     .alias = "",
     .transform = Transform::kIdentity,
     .form = Form::kAbsolute,
     .is_mixed = true},
    {Metric::kHamming, "hamming", "", Transform::kIdentity, Form::kDifferingBits},
    {Metric::kJaccard, "jaccard", "tanimoto", Transform::kIdentity, Form::kShareOfDifferingBits},
}};

inline constexpr auto kMetricsOfNumbers =
    std::span(kMetrics).first(static_cast<size_t>(Metric::kHamming));

constexpr const MetricInfo& info_of(Metric metric) { return kMetrics[static_cast<size_t>(metric)]; }

struct MetricOptions {
  Metric metric = Metric::kL2;
  double smoothing = 0;
  Scale scale = Scale::kNone;
  Missing missing = Missing::kImpute;
};

template <auto kValue>
using Constant = std::integral_constant<decltype(kValue), kValue>;

// Calls visit(Constant<form>()) for a form of numbers.
template <class Visit>
auto with_form(Form form, const Visit& visit) {
  switch (form) {
    case Form::kSquares:
      return visit(Constant<Form::kSquares>());
    case Form::kAbsolute:
      return visit(Constant<Form::kAbsolute>());
    case Form::kLargest:
      return visit(Constant<Form::kLargest>());
    case Form::kProduct:
      return visit(Constant<Form::kProduct>());
    case Form::kMixtureEntropy:
      return visit(Constant<Form::kMixtureEntropy>());
    case Form::kSquaresOfPresent:
      return visit(Constant<Form::kSquaresOfPresent>());
    default:
      return visit(Constant<Form::kMeanOfPresent>());
  }
}

// The metrics up to this one have a scan.
inline constexpr Metric kLastScannedMetric = Metric::kKlSkipZeros;

// Calls visit(Constant<metric>()) for a metric that has a scan.
template <Metric kFirst = Metric::kL2, class Visit>
auto with_scanned_metric(Metric metric, const Visit& visit) {
  if constexpr (kFirst != kLastScannedMetric) {
    constexpr auto kNext = static_cast<Metric>(static_cast<int>(kFirst) + 1);
    if (metric != kFirst) return with_scanned_metric<kNext>(metric, visit);
  }
  return visit(Constant<kFirst>());
}

}  // namespace pgp::match
