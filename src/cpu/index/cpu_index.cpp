// Searching an index's copy on threads: the SIMD kernel, and the processor that runs it.
#include <array>
#include <bit>
#include <cstring>
#include <deque>
#include <mutex>

#include "core/base/prefetch.h"
#include "core/exec/top_k.h"
#include "core/index/search.h"
#include "cpu/dispatch.h"
#include "cpu/families.h"
#include "cpu/index/short_rows.h"
#include "cpu/match/targets.h"

// Highway includes this file again for each instruction set, and all share these definitions.
#ifndef HWY_TARGET_INCLUDE
namespace pgp::cpu::index {

// The queries that share the unpacking of a panel's bytes.
inline constexpr size_t kGroupQueries = 4;

struct Scoring {
  const Query* query;
  const int32_t* pairs;  // from pair_up()
  float cutoff;
  Scored* passed;  // large enough for every row of the run
  size_t count = 0;
};

}  // namespace pgp::cpu::index
#endif

#define HWY_TARGET_INCLUDE "cpu/index/cpu_index.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/match/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::index::HWY_NAMESPACE {

using namespace cpu::match::HWY_NAMESPACE;
namespace match = pgp::match;

#include "core/index/scores-inl.h"

constexpr size_t kRows = PanelLayout::kRows;
using Floats = hn::CappedTag<float, kRows / 2>;
using Words = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;
constexpr size_t kLanes = hn::MaxLanes(Floats());

// A bit for each row of the panel.
HWY_INLINE uint32_t passing_rows(const std::byte* panel, const Filter& filter) {
  const hn::CappedTag<Key, 8> tag;
  uint32_t passing = UINT32_MAX;
  for (const Condition& condition : filter.conditions) {
    const Key* keys = PanelLayout::keys_of(panel, condition.column);
    uint32_t holding = 0;
    if (condition.count <= 8) {
      for (const KeyRange& range :
           std::span(filter.ranges).subspan(condition.first_range, condition.count)) {
        for (size_t row = 0; row < kRows; row += hn::Lanes(tag)) {
          const auto key = hn::Load(tag, keys + row);
          const auto outside =
              hn::Or(hn::Lt(key, hn::Set(tag, range.low)), hn::Gt(key, hn::Set(tag, range.high)));
          holding |= bits_of(tag, hn::Not(outside)) << row;
        }
      }
    } else {
      for (size_t row = 0; row < kRows; ++row) {
        holding |= (condition.holds(filter.ranges.data(), keys[row]) ? 1U : 0U) << row;
      }
    }
    passing &= holding;
  }
  return passing;
}

// A panel is swept once for each vector of its rows. Meanwhile the sweeps fetch the next panel in
// the order of its bytes, each its own part from `ahead` on.
HWY_INLINE hn::Vec<Words> load_quad(const int32_t* words, size_t quad, const int32_t* ahead) {
  __builtin_prefetch(ahead + quad * kLanes);
  return hn::Load(Words(), words + quad * kRows);
}

template <size_t kQueries>
HWY_INLINE std::array<Vector, kQueries> multiply(const int32_t* words, size_t quads,
                                                 const int32_t* ahead, const Scoring* group) {
  std::array<hn::Vec<Words>, kQueries> sums;
  sums.fill(hn::Zero(Words()));
  auto spare_sums = sums;
  for (size_t quad = 0; quad < quads; ++quad) {
#if HWY_TARGET == HWY_SCALAR
    const int32_t word = hn::GetLane(load_quad(words, quad, ahead));
    for (size_t i = 0; i < kQueries; ++i) {
      const Buffer<int16_t>& integers = group[i].query->encoded.integers;
      for (size_t byte = 0; byte < PanelLayout::kQuad; ++byte) {
        sums[i] += hn::Set(Words(), static_cast<int8_t>(word >> 8 * byte) *
                                        integers[quad * PanelLayout::kQuad + byte]);
      }
    }
#else
    const hn::Repartition<int16_t, Words> halves;
    const auto bytes = hn::BitCast(halves, load_quad(words, quad, ahead));
    const auto even = hn::ShiftRight<8>(hn::ShiftLeft<8>(bytes));
    const auto odd = hn::ShiftRight<8>(bytes);
#pragma GCC unroll 4
    for (size_t i = 0; i < kQueries; ++i) {
      const auto pair = [&](size_t which) HWY_ATTR {
        return hn::BitCast(halves, hn::Set(Words(), group[i].pairs[2 * quad + which]));
      };
      sums[i] = hn::ReorderWidenMulAccumulate(Words(), even, pair(0), sums[i], spare_sums[i]);
      sums[i] = hn::ReorderWidenMulAccumulate(Words(), odd, pair(1), sums[i], spare_sums[i]);
    }
#endif
  }
  std::array<Vector, kQueries> products;
#pragma GCC unroll 4
  for (size_t i = 0; i < kQueries; ++i) {
    products[i] = hn::ConvertTo(Floats(), hn::RearrangeToOddPlusEven(sums[i], spare_sums[i]));
  }
  return products;
}

template <size_t kQueries>
HWY_INLINE std::array<Vector, kQueries> count_common(const int32_t* words, size_t quads,
                                                     const int32_t* ahead, const Scoring* group) {
  const hn::RebindToUnsigned<Words> tag;
  const auto counts = count_bits<kQueries>(tag, quads, [&](size_t quad, const auto& add) HWY_ATTR {
    const auto row = hn::BitCast(tag, load_quad(words, quad, ahead));
#pragma GCC unroll 4
    for (size_t i = 0; i < kQueries; ++i) {
      uint32_t own = 0;
      std::memcpy(&own, &group[i].query->encoded.bits[quad * sizeof(own)], sizeof(own));
      add(i, row & hn::Set(tag, own));
    }
  });
  std::array<Vector, kQueries> sums;
#pragma GCC unroll 4
  for (size_t i = 0; i < kQueries; ++i) {
    sums[i] = hn::ConvertTo(Floats(), hn::BitCast(Words(), counts[i]));
  }
  return sums;
}

template <match::Form kForm, size_t kQueries>
HWY_INLINE std::array<Vector, kQueries> add_columns(const int32_t* words, size_t quads,
                                                    const int32_t* ahead, const Scoring* group,
                                                    Vector scale, const float* centre) {
  const Floats tag;
  std::array<Vector, kQueries> sums;
  sums.fill(hn::Zero(tag));
  for (size_t quad = 0; quad < quads; ++quad) {
    auto bytes = load_quad(words, quad, ahead);
#pragma GCC unroll 4
    for (size_t done = 0; done < PanelLayout::kQuad; ++done, bytes = hn::ShiftLeft<8>(bytes)) {
      const size_t column = (quad + 1) * PanelLayout::kQuad - 1 - done;
      const Vector row = hn::ConvertTo(tag, hn::ShiftRight<24>(bytes)) * scale;
      const Vector middle =
          hn::Set(tag, kForm == match::Form::kMixtureEntropy ? centre[column] : 0);
#pragma GCC unroll 4
      for (size_t i = 0; i < kQueries; ++i) {
        const Vector encoded = hn::Set(tag, group[i].query->encoded.numbers[column]);
        sums[i] = add_column<kForm>(sums[i], encoded, middle, row);
      }
    }
  }
  return sums;
}

template <match::Form kForm, size_t kQueries>
HWY_FLATTEN void score_run(const IndexCopy& copy, size_t first, size_t end, Scoring* group) {
  constexpr size_t kPanelsAhead = 8;
  constexpr uint32_t kAllLanes = (1U << kLanes) - 1;
  const Floats tag;
  const PanelLayout layout = copy.layout();
  for (size_t number = first; number < end; ++number) {
    const std::byte* panel = copy.panel(number);
    std::array<uint32_t, kQueries> passing;
    uint32_t any_passing = 0;
    for (size_t i = 0; i < kQueries; ++i) {
      any_passing |= passing[i] = passing_rows(panel, group[i].query->filter);
    }
    const auto* later = reinterpret_cast<const char*>(panel) + kPanelsAhead * layout.bytes();
    for (const Condition& condition : group[0].query->filter.conditions) {
      const size_t keys_at = (sizeof(RowTerms) + condition.column * sizeof(Key)) * kRows;
      for (size_t byte = 0; byte < kRows * sizeof(Key); byte += 64) {
        __builtin_prefetch(later + keys_at + byte);
      }
    }
    // Under a selective filter, the next panel will probably be skipped.
    const std::byte* next = panel + (std::popcount(any_passing) > 1 ? layout.bytes() : 0);
    for (size_t byte = 0; byte < kRows * sizeof(RowTerms); byte += 64)
      __builtin_prefetch(next + byte);
    for (size_t row = 0; row < kRows; row += kLanes) {
      if ((any_passing >> row & kAllLanes) == 0) continue;
      const Vector scale = hn::Load(tag, PanelLayout::scales(panel) + row);
      const Vector norm = hn::Load(tag, PanelLayout::norms(panel) + row);
      const Vector error = hn::Load(tag, PanelLayout::errors(panel) + row);
      const int32_t* words = layout.words(panel) + row;
      const int32_t* ahead = layout.words(next) + row * layout.quads;
      std::array<Vector, kQueries> sums;
      if constexpr (is_integer_form(kForm)) {
        sums = multiply<kQueries>(words, layout.quads, ahead, group);
      } else if constexpr (match::takes_bits(kForm)) {
        sums = count_common<kQueries>(words, layout.quads, ahead, group);
      } else {
        sums = add_columns<kForm, kQueries>(words, layout.quads, ahead, group, scale,
                                            copy.quantizer().kernel_centre().data());
      }
#pragma GCC unroll 4
      for (size_t i = 0; i < kQueries; ++i) {
        Scoring& own = group[i];
        const Vector score = score_of<kForm>(sums[i], own.query->encoded.terms, scale, norm, error);
        uint32_t hits = bits_of(tag, hn::Lt(score, hn::Set(tag, own.cutoff))) & passing[i] >> row;
        if (hits == 0) [[likely]] {
          continue;
        }
        std::array<float, kLanes> scores;
        hn::StoreU(score, tag, scores.data());
        for (; hits != 0; hits &= hits - 1) {
          const size_t lane = std::countr_zero(hits);
          own.passed[own.count++] = {scores[lane], static_cast<Slot>(number * kRows + row + lane)};
        }
      }
    }
  }
}

// Adds the rows that pass each query's filter and score below its cutoff. The group has one query,
// or kGroupQueries.
void score_panels(const IndexCopy& copy, size_t first, size_t end, std::span<Scoring> group) {
  const auto kernel = with_index_form(copy.quantizer().form(), [&](auto form) {
    constexpr match::Form kForm = decltype(form)::value;
    return group.size() == 1 ? score_run<kForm, 1> : score_run<kForm, kGroupQueries>;
  });
  kernel(copy, first, end, group.data());
}

uint32_t passing_rows_here(const std::byte* panel, const Filter& filter) {
  return passing_rows(panel, filter);
}

// Like score_panels(), for some rows of a form that is_integer_form(). The scores are the same.
void score_records(const ShortRows& rows, std::span<const Slot> slots, Scoring& own) {
  const Floats tag;
  const EncodedQuery& query = own.query->encoded;
  const std::span<const int16_t> integers = query.integers;
  for (const Slot slot : slots) {
    RowTerms terms{};
    std::memcpy(&terms, rows.record(slot), sizeof(terms));
    const auto* bytes = reinterpret_cast<const int8_t*>(rows.record(slot) + sizeof(terms));
    int32_t sum = 0;
    for (size_t i = 0; i < integers.size(); ++i)
      sum += static_cast<int16_t>(bytes[i]) * integers[i];
    const auto score_as = [&](auto form) HWY_ATTR {
      return hn::GetLane(score_of<decltype(form)::value>(
          hn::Set(tag, static_cast<float>(sum)), query.terms, hn::Set(tag, terms.scale),
          hn::Set(tag, terms.norm), hn::Set(tag, terms.error)));
    };
    const float score = query.form == match::Form::kSquares
                            ? score_as(match::Constant<match::Form::kSquares>())
                            : score_as(match::Constant<match::Form::kProduct>());
    if (score < own.cutoff) own.passed[own.count++] = {score, slot};
  }
}

}  // namespace pgp::cpu::index::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu::index {
namespace {

constexpr size_t kRows = PanelLayout::kRows;
constexpr size_t kMostPanelsInStep = prune::kMostPanelsInRun;

// A query's integers, in the order in which the kernel multiplies them.
Buffer<int32_t> pair_up(const EncodedQuery& encoded) {
  Buffer<int32_t> pairs;
  for (size_t quad = 0; quad < encoded.integers.size(); quad += PanelLayout::kQuad) {
    for (const size_t i : {quad, quad + 1}) {
      pairs.push_back(
          std::bit_cast<int32_t>(std::array{encoded.integers[i], encoded.integers[i + 2]}));
    }
  }
  return pairs;
}

// One query's best rows, which all threads add to.
class Selection : Immovable {
 public:
  Selection(Call& call, const Query& query)
      : query_(query),
        pairs_(pair_up(query.encoded)),
        // A first pass gains from a cutoff that never lags, and short lists can afford one.
        lowest_(query.wanted <= 256 ? TopK<Scored>(query.wanted)
                                    : TopK<Scored>::lazy(call, query.wanted)) {}

  const Query& query() const { return query_; }
  float cutoff() const { return cutoff_.load(std::memory_order_relaxed); }

  Scoring begin_step(Scored* passed) const { return {&query_, pairs_.data(), cutoff(), passed}; }

  void end_step(const Scoring& step) {
    if (step.count == 0) return;
    const std::lock_guard lock(mutex_);
    for (const Scored& row : std::span(step.passed, step.count)) lowest_.offer(row);
    if (const Scored* kth = lowest_.kth()) cutoff_ = kth->score;
  }

  Shortlist finish() {
    const auto cutoff = lowest_.kth() != nullptr ? std::optional(cutoff_.load()) : std::nullopt;
    return {lowest_.take(), cutoff};
  }

 private:
  const Query& query_;
  Buffer<int32_t> pairs_;
  std::atomic<float> cutoff_ = HUGE_VALF;
  std::mutex mutex_;
  TopK<Scored> lowest_;
};

using Selections = std::span<Selection* const>;

// Scores every row of at most kMostPanelsInStep panels.
void score_all(Call& call, const IndexCopy& copy, size_t first, size_t end, Selections selections) {
  // So many panels stay in the nearest cache for all the queries.
  const size_t step = std::max<size_t>(24 * kKiB / copy.layout().bytes(), 1);
  std::array<std::array<Scored, kMostPanelsInStep * kRows>, kGroupQueries> passed;
  std::array<Scoring, kGroupQueries> group;
  for (; first < end && !selections.empty(); first += step) {
    call.check();
    for (size_t done = 0; done < selections.size();) {
      const size_t size = selections.size() - done >= kGroupQueries ? kGroupQueries : 1;
      for (size_t i = 0; i < size; ++i) {
        group[i] = selections[done + i]->begin_step(passed[i].data());
      }
      PGP_BEST_VERSION(score_panels)
      (copy, first, std::min(end, first + step), std::span(group).first(size));
      for (size_t i = 0; i < size; ++i) selections[done++]->end_step(group[i]);
    }
  }
}

// Whether the filter alone spares most panels their reading, by a sample of them.
bool is_selective(const IndexCopy& copy, const Filter& filter) {
  constexpr size_t kSamples = 32;
  if (filter.conditions.empty()) return false;
  const pgp::match::Shuffle order(copy.panels());
  size_t needed = 0;
  for (size_t i = 0; i < kSamples; ++i) {
    needed += PGP_BEST_VERSION(passing_rows_here)(copy.panel(order[i]), filter) != 0 ? 1 : 0;
  }
  return needed < kSamples / 2;
}

// Scores only the rows that a first pass in bytes leaves. That pass reads the short rows if there
// are any, and else the copy's own panels.
class FirstPass {
 public:
  FirstPass(Call& call, const IndexCopy& copy, const ShortRows* short_rows, Selections selections)
      : copy_(copy),
        short_rows_(short_rows),
        encoding_(short_rows != nullptr
                      ? short_rows->encoding()
                      : prune::Encoding{size_t{copy.layout().quads} * PanelLayout::kQuad}),
        selections_(selections),
        pauses_(selections.size()),
        queries_(call, encoding_,
                 takes_distances() ? prune::Measure::kDistance : prune::Measure::kNegatedProduct,
                 query_vectors()) {
    for (size_t i = 0; i < selections.size() && !takes_distances(); ++i) {
      const QueryTerms& terms = selections[i]->query().encoded.terms;
      queries_.widen(i, terms.per_norm + (terms.per_error - 1));
    }
  }

  // Takes at most kMostPanelsInStep panels, and adds to `left` the selections that should rather
  // score all their rows.
  void run_step(size_t first, size_t end, Buffer<Selection*>& left) {
    for (size_t begin = 0; begin < selections_.size(); begin += prune::kGroupSize) {
      const size_t size = std::min(prune::kGroupSize, selections_.size() - begin);
      std::array<double, prune::kGroupSize> cutoffs{};
      const size_t left_before = left.size();
      for (size_t i = 0; i < size; ++i) {
        cutoffs[i] = selections_[begin + i]->cutoff();
        // The first pass never keeps the rows that come last.
        if (cutoffs[i] < -kLastRow.error / 2 && !pauses_[begin + i].sits_out()) continue;
        cutoffs[i] = NAN;
        left.push_back(selections_[begin + i]);
      }
      if (left.size() - left_before == size) continue;

      std::array<prune::GroupHits, kMostPanelsInStep> hits;
      queries_.test(begin / prune::kGroupSize, cutoffs,
                    short_rows_ != nullptr ? encoding_.layout() : copy_.layout(),
                    short_rows_ != nullptr ? short_rows_->panel(first) : copy_.panel(first),
                    end - first, hits.data());
      const std::span own_hits = std::span(hits).first(end - first);
      std::array<size_t, prune::kGroupSize> counts{};
      for (size_t i = 0; i < size; ++i) counts[i] = narrow(begin + i, first, own_hits);
      for (size_t i = 0; i < size; ++i) {
        if (std::isnan(cutoffs[i])) continue;
        const bool has_failed = counts[i] > most_hits(own_hits.size());
        pauses_[begin + i].note(has_failed);
        if (has_failed) {
          left.push_back(selections_[begin + i]);
        } else if (counts[i] > 0) {
          score_hits(begin + i, first, own_hits);
        }
      }
    }
  }

 private:
  bool takes_distances() const { return copy_.quantizer().form() == pgp::match::Form::kSquares; }

  Buffer<float> query_vectors() const {
    Buffer<float> vectors(selections_.size() * encoding_.padded_columns(), 0);
    for (size_t i = 0; i < selections_.size(); ++i) {
      const EncodedQuery& query = selections_[i]->query().encoded;
      std::ranges::transform(
          query.integers, &vectors[i * encoding_.padded_columns()],
          [&](int16_t integer) { return query.terms.step * static_cast<float>(integer); });
    }
    return vectors;
  }

  // With more hits, scoring all rows is quicker. Without short rows a hit costs its whole panel.
  size_t most_hits(size_t panels) const {
    return short_rows_ != nullptr ? 3 * panels + 2 : panels / 2 + 1;
  }

  // Applies a query's filter to its hits, asks for their records, and counts them.
  size_t narrow(size_t query, size_t first, std::span<prune::GroupHits> hits) const {
    const Filter& filter = selections_[query]->query().filter;
    size_t count = 0;
    for (size_t panel = 0; panel < hits.size(); ++panel) {
      uint32_t& bits = hits[panel][query % prune::kGroupSize];
      if (bits != 0 && !filter.conditions.empty()) {
        bits &= PGP_BEST_VERSION(passing_rows_here)(copy_.panel(first + panel), filter);
      }
      for (uint32_t left = bits; left != 0 && count <= most_hits(hits.size()); left &= left - 1) {
        ++count;
        if (short_rows_ == nullptr) break;
        const std::byte* record =
            short_rows_->record((first + panel) * kRows + std::countr_zero(left));
        prefetch_bytes<Need::kLater>(reinterpret_cast<uintptr_t>(record),
                                     short_rows_->record_bytes());
      }
    }
    return count;
  }

  void score_hits(size_t query, size_t first, std::span<const prune::GroupHits> hits) const {
    std::array<Scored, kMostPanelsInStep * kRows> passed;
    std::array<Slot, kMostPanelsInStep * kRows> slots;
    size_t count = 0;
    Scoring scoring = selections_[query]->begin_step(passed.data());
    for (size_t panel = first; panel < first + hits.size(); ++panel) {
      uint32_t bits = hits[panel - first][query % prune::kGroupSize];
      if (bits != 0 && short_rows_ == nullptr) {
        PGP_BEST_VERSION(score_panels)(copy_, panel, panel + 1, std::span(&scoring, 1));
      }
      for (; bits != 0; bits &= bits - 1) slots[count++] = panel * kRows + std::countr_zero(bits);
    }
    if (short_rows_ != nullptr) {
      PGP_BEST_VERSION(score_records)(*short_rows_, std::span(slots).first(count), scoring);
    }
    selections_[query]->end_step(scoring);
  }

  const IndexCopy& copy_;
  const ShortRows* short_rows_;
  prune::Encoding encoding_;
  Selections selections_;
  std::vector<Backoff> pauses_;  // in steps, for a query that has had too many hits
  prune::ByteQueries queries_;
};

class IndexProcessor : public Processor {
 public:
  explicit IndexProcessor(Call& call) : call_(call) {}

  Location location() const override { return Location::kHost; }

  Shortlists pass(const IndexCopy& copy, std::span<const Query* const> queries) override {
    std::deque<Selection> selections;
    for (const Query* query : queries) selections.emplace_back(call_, *query);
    // The selections that take the first pass, and those that do not.
    Buffer<Selection*> pruned;
    Buffer<Selection*> plain;
    const bool may_prune = is_integer_form(copy.quantizer().form()) &&
                           copy.panels() >= kFewestPrunedPanels &&
                           copy.layout().quads >= kFewestPrunedQuads;
    for (Selection& selection : selections) {
      call_.check();
      const bool prunes = may_prune && !is_selective(copy, selection.query().filter);
      (prunes ? pruned : plain).push_back(&selection);
    }
    auto short_rows = pruned.empty() ? nullptr : ShortRows::of(call_, copy, pruned.size());
    if (short_rows && short_rows->backoff.sits_out()) short_rows = nullptr;
    std::optional<FirstPass> first_pass;
    // On the copy's own panels, a query or two wait only for the memory.
    if (short_rows || (pruned.size() > 2 && prune::has_byte_products())) {
      call_.note_kernel(short_rows ? "axes" : "bytes");
      first_pass.emplace(call_, copy, short_rows.get(), pruned);
    } else {
      plain.append(pruned);
    }

    const size_t panel_bytes = copy.layout().bytes();
    const size_t step = std::clamp<size_t>(256 * kKiB / panel_bytes, 1, kMostPanelsInStep);
    const size_t chunk = ceil_div(call_.slice_bytes(512 * kKiB), panel_bytes);
    const size_t chunks = ceil_div(copy.panels(), chunk);
    const pgp::match::Shuffle order(chunks);
    call_.add_slices(chunks);
    std::atomic<size_t> unpruned = 0;  // pairs of a panel and a query
    call_.parallel_for(chunks, [&](size_t task, unsigned) {
      const size_t last = std::min(copy.panels(), (order[task] + 1) * chunk);
      Buffer<Selection*> left;
      for (size_t first = order[task] * chunk; first < last; first += step) {
        call_.check();
        const size_t end = std::min(last, first + step);
        left.assign(plain);
        if (first_pass) first_pass->run_step(first, end, left);
        if (left.size() > plain.size()) unpruned += (left.size() - plain.size()) * (end - first);
        score_all(call_, copy, first, end, left);
      }
    });
    if (short_rows) short_rows->backoff.note(2 * unpruned > pruned.size() * copy.panels());
    Shortlists lists;
    for (Selection& selection : selections) lists.emplace_back(selection.finish());
    return lists;
  }

 private:
  static constexpr size_t kFewestPrunedPanels = 256;
  static constexpr size_t kFewestPrunedQuads = 8;

  Call& call_;
};

}  // namespace

}  // namespace pgp::cpu::index

std::unique_ptr<pgp::index::Processor> pgp::cpu::make_index_processor(Call& call) {
  return std::make_unique<index::IndexProcessor>(call);
}
#endif
