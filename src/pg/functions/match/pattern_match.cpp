// patternMatch, patternMatch_as, and bit_pattern, which makes a pattern of a bit string.
#include "core/match/feature_table.h"
#include "engine/jobs/match_jobs.h"
#include "pg/functions/match/feature_input.h"
#include "pg/functions/match/index_route.h"
#include "pg/functions/match/match_arguments.h"
#include "pg/reader/feature_metadata.h"
#include "pg/reader/feature_writer.h"

namespace pgp::pg {

PGP_FUNCTION(pattern_match, kPatternMatch) {
  const TableExpr source(arguments, kTableExpr);
  const match::MetricOptions options = pattern_metric_options(arguments);
  const match::Goal goal = pattern_goal(arguments);
  const IdType id_type(arguments);
  const MatchColumns columns(source, id_type, Outcome::kNone, match::info_of(options.metric));
  const std::optional<Buffer<double>> pattern = pattern_argument(arguments, options);
  if (!pattern) return;

  const PatternRequest request{columns, options, goal, *pattern};
  const std::unique_ptr<MatchResults> results = MatchResults::make(call, columns.types[0], goal.k);
  if (const auto route = IndexRoute::find(call, columns, request.layout())) {
    if (std::optional<match::Matches> nearest = route->find_nearest(options, goal, *pattern)) {
      results->take(std::move(*nearest));
      return results->write(id_type, call.results());
    }
  }
  const FeatureRows table = load_or_stream(call, request, *results);
  call.skip_rows(kNoShares, table.check_for(options, source.argument()));
  if (table.input.count > 0) {
    if (table.width != pattern->size()) {
      throw wrong_width(source.argument(), table.first_id, table.width, "the pattern",
                        pattern->size(), columns.are_bits);
    }
    const match::Residency residency =
        table.is_whole ? match::Residency::kResident : match::Residency::kTransient;
    results->take(call.compute(
        engine::MatchPattern{table.input.id, residency, request.query(results->radius())}));
  }
  results->write(id_type, call.results());
}

PGP_EXPORT(pgp_bit_pattern) {
  BitRun bits;
  entry_point([&] {
    bits = open_bit_string(PG_GETARG_DATUM(0));
    check_feature_limit("the bit string", bits.count, true);
  });
  auto* values = static_cast<double*>(palloc(bits.count * sizeof(double)));
  match::unpack_bits(bits.bytes, {values, bits.count});
  return float8_array({values, bits.count});
}

}  // namespace pgp::pg
