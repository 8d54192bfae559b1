// The windows are scanned in rounds of growing size, in an order that samples the whole input from
// the start. After each round the radius falls, and with it the work that the next can abandon.
#include "core/series/match.h"
#include "core/exec/sort.h"

namespace pgp::series {
namespace {

// Each pass triples the envelope's reach.
void widen_envelope(Call& call, std::span<PatternPoint> points, size_t band) {
  const size_t last = points.size() - 1;
  for (size_t reach = 0; reach < band;) {
    call.check();
    const size_t step = std::min(2 * reach + 1, band - reach);
    const Buffer<PatternPoint> narrow{std::span<const PatternPoint>(points)};
    for (size_t i = 0; i <= last; ++i) {
      for (const size_t other : {i - std::min(i, step), std::min(i + step, last)}) {
        points[i].low = std::min(points[i].low, narrow[other].low);
        points[i].high = std::max(points[i].high, narrow[other].high);
      }
    }
    reach += step;
  }
  // Every path matches the first points with each other, and the last: Kim's lower bound.
  for (const size_t end : {size_t{0}, last}) points[end].low = points[end].high = points[end].value;
}

constexpr size_t kFirstTiles = 4;
constexpr size_t kGrowth = 4;

// The windows seen so far that may still be taken, or make another one overlap.
class Shortlist {
 public:
  Shortlist(Call& call, const SeriesSet& set, const MatchQuery& query)
      : call_(call),
        set_(set),
        query_(query),
        limit_{query.radius, UINT32_MAX},
        is_covered_(set.size()) {}

  double cutoff() const { return cutoff_of(limit_.distance, terms(), query_.scale); }

  void add(std::span<const Hit> hits, size_t slice_begin) {
    const double most = cutoff();
    for (const Hit& hit : hits) {
      call_.check();
      if (hit.square > most) continue;
      const Match match{distance_of(hit.square, terms(), query_.scale),
                        static_cast<Position>(slice_begin + hit.position)};
      if (match <= limit_) matches_.push_back(match);
    }
  }

  // No window overlaps two that are more than twice the exclusion apart. So each of k such windows
  // is taken in the end, or else a nearer one of its own, and nothing after the last is wanted.
  void tighten() {
    if (matches_.size() < query_.k || matches_.size() < sorted_ + sorted_ / 2) return;
    const Buffer<Match> apart = take(2 * query_.exclusion);
    if (apart.size() == query_.k) {
      limit_ = apart.back();
      matches_.resize(std::upper_bound(matches_.begin(), matches_.end(), limit_) -
                      matches_.begin());
    }
    sorted_ = matches_.size();
  }

  Buffer<Match> take(size_t exclusion) {
    sort_any(call_, std::span(matches_));
    const auto cover = [&](const Match& match, bool is_covered) {
      const auto [begin, end] = set_.exclusion_zone(match.position, exclusion);
      std::fill(is_covered_.begin() + begin, is_covered_.begin() + end, is_covered);
    };
    Buffer<Match> taken;
    for (size_t i = 0; i < matches_.size() && taken.size() < query_.k; ++i) {
      call_.check();
      if (is_covered_[matches_[i].position]) continue;
      taken.push_back(matches_[i]);
      cover(matches_[i], true);
    }
    for (const Match& match : taken) {
      call_.check();
      cover(match, false);
    }
    return taken;
  }

 private:
  size_t terms() const { return query_.pattern.size(); }

  Call& call_;
  const SeriesSet& set_;
  const MatchQuery& query_;
  Match limit_;  // the last that can matter
  Buffer<Match> matches_;
  size_t sorted_ = 0;  // how many there were after the last tightening
  Vector<bool> is_covered_;
};

}  // namespace

Zscores::Zscores(Call& call, std::span<const double> values, size_t length) {
  WindowStats stats = window_stats(call, values, length);
  factors = std::move(stats.deviations);
  shifts = std::move(stats.means);
  call.parallel_ranges(factors.size(), 1 << 16, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) {
      factors[i] = factors[i] == 0 ? 0 : 1 / factors[i];
      shifts[i] *= -factors[i];
    }
  });
}

Pattern::Pattern(Call& call, std::span<const double> values, size_t channel_count, Scale scale,
                 size_t warping_band)
    : channels(channel_count), band(std::min(warping_band, values.size() / channels - 1)) {
  const size_t each = values.size() / channels;
  for (size_t first = 0; first < values.size(); first += each)
    add_channel(call, values.subspan(first, each), scale);
}

void Pattern::add_channel(Call& call, std::span<const double> values, Scale scale) {
  Frame<double> frame{0, 1, 0};
  if (scale == Scale::kZscore) {
    const Zscores zscores(call, values, values.size());
    frame = {values[0], zscores.factors[0], zscores.shifts[0]};
  }
  double mean = 0;
  const std::span<PatternPoint> own(points.extend(values.size()), values.size());
  for (uint32_t offset = 0; offset < values.size(); ++offset) {
    const double value = std::fma(values[offset] - frame.origin, frame.factor, frame.shift);
    own[offset] = {value, value, value, offset};
    mean += value / static_cast<double>(values.size());
  }
  widen_envelope(call, own, band);

  extremes_first.append(own);
  const auto rank = [mean](const PatternPoint& point) {
    return std::pair(std::min(mean - point.low, point.high - mean), point.offset);
  };
  sort_any(call, std::span(extremes_first).last(own.size()),
           [&](auto& a, auto& b) { return rank(a) < rank(b); });
}

ScanView ScanView::of(const SeriesValues& set, const Pattern& pattern, const Zscores* zscores) {
  return {set.values().data(),
          zscores != nullptr ? zscores->factors.data() : nullptr,
          zscores != nullptr ? zscores->shifts.data() : nullptr,
          pattern.points.data(),
          pattern.extremes_first.data(),
          static_cast<uint32_t>(set.size() - pattern.length() + 1),
          static_cast<uint32_t>(pattern.length()),
          static_cast<uint32_t>(pattern.band),
          static_cast<uint32_t>(pattern.channels),
          set.stride()};
}

Buffer<Match> find_matches(Call& call, Processors<Processor>& processors, const SeriesSet& set,
                           const MatchQuery& query) {
  const size_t length = query.pattern.size() / set.channels();
  if (length > set.longest() || query.radius < 0) return {};
  const Pattern pattern(call, query.pattern, set.channels(), query.scale, query.band);
  Scan scan{set, pattern, nullptr};
  if (query.scale == Scale::kZscore) {
    scan.zscores = set.derived().find_or_make<Zscores>(call, concat(length), [&] {
      return std::make_shared<Zscores>(call, set.all_values(), length);
    });
  }
  Processor* processor = &processors.pick(cost_of(call, scan));
  std::optional<size_t> slice = processor->begin_scan(scan);
  if (!slice) {
    processor = &processors.cpu();
    slice = processor->begin_scan(scan);
  }

  Shortlist shortlist(call, set, query);
  size_t scanned = 0;  // tiles
  for (size_t begin = 0; begin < scan.positions(); begin += *slice) {
    const size_t end = std::min(begin + *slice, scan.positions());
    const size_t tiles = ceil_div(end - begin, kScanTile);
    for (size_t done = 0; done < tiles;) {
      shortlist.tighten();
      const size_t count = std::min(tiles - done, std::max(kFirstTiles, scanned * (kGrowth - 1)));
      const Round round{begin, end, match::Shuffle(tiles), done, done + count, shortlist.cutoff()};
      shortlist.add(processor->scan(round), begin);
      done += count;
      scanned += count;
      call.set_progress(std::min(
          1.0, static_cast<double>(scanned * kScanTile) / static_cast<double>(scan.positions())));
    }
    call.add_slices(1);
  }
  return shortlist.take(query.exclusion);
}

}  // namespace pgp::series
