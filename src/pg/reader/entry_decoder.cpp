// Rows of baskets, events, series and given patterns, as entries; see engine/jobs/columns.h.
//
// Times become integers. Numbers with fractions count in millionths, until one is too large for
// that, as nanoseconds are; from then on all count in whole units, and none may have a fraction. So
// that the leader can tell, a worker declines its first fraction and its first large time. In the
// same way it declines its first array of readings, and any with another number of channels.
#include <cmath>

#include "core/series/scale.h"
#include "pg/reader/decoder.h"
#include "pg/types/numbers.h"
#include "pg/types/value_order.h"

extern "C" {
#include "utils/date.h"
}

namespace pgp::pg {
namespace {

using engine::kItemList;
using engine::kKeyList;
using engine::kOtherList;

// The engine takes only so much from a worker at once.
constexpr size_t kLongestFedArray = size_t{1} << 20;

bool fits(Millionths value) { return value >= INT64_MIN && value <= INT64_MAX; }

// Whether a reading may be infinite, or a bigint that has been rounded.
bool is_large(double number) { return std::abs(number) >= 0x1p53; }

bool has_elements(const ArrayView& array) {
  size_t first = 0;
  while (first < array.size() && array.is_null(first)) ++first;
  return first < array.size();
}

// The attributes keep the path of a row of scalars short: it is most of a read.
class EntryDecoder final : public Decoder {
 public:
  EntryDecoder(Roles declared, BackendCall* call)
      : Decoder(std::move(declared), call),
        key_(roles.find(Role::kKey)),
        time_(roles.find(Role::kTime)),
        tiebreak_(roles.find(Role::kTiebreak)),
        steps_(roles.find(Role::kSteps)),
        items_(steps_ ? steps_ : roles.find(Role::kItems)),
        consequent_(roles.find(Role::kConsequent)),
        numbers_(roles.find(Role::kNumbers)),
        flags_(roles.all(Role::kFlag)),
        flag_numbers_(flags_.size(), kNoCode),
        has_item_arrays_(items_ && type_at(*items_).element()),
        has_consequent_arrays_(consequent_ && type_at(*consequent_).element()) {
    lists.emplace_back(check, key_ ? type_at(*key_) : bytewise_text());
    for (const std::optional<size_t>& column : {items_, consequent_}) {
      const ValueType type = column ? type_at(*column) : bytewise_text();
      lists.emplace_back(check, column ? type.element().value_or(type) : type);
    }
    decoded.scale = TimeScale::of(time_ ? type_at(*time_) : ValueType::of(INT8OID, InvalidOid));
    for (const size_t column : roles.all(Role::kNumbers)) {
      readings_.push_back(NumberColumn::of(type_at(column)).value());
    }
    if (time_) decoded.channels = readings_.size();
    // Without times, the positions in an array may count, and a row without a key is its own group.
    slice_.joins_runs = time_ || (key_ && !steps_ && !numbers_);
    entry_bytes_ = (numbers_ ? sizeof(double) * readings_.size() : sizeof(Code)) +
                   sizeof(int64_t) * ((time_ || steps_ ? 1 : 0) + (tiebreak_ ? 1 : 0));
  }

  [[gnu::always_inline]] bool decode(const Datum* values, const bool* nulls) override {
    if (const std::string* reason = null_reason(nulls)) return skip(*reason);
    if (has_item_arrays_ && !nulls[*items_]) return decode_array(values);
    Time time;
    if (time_ && !read_time(values[*time_], time)) return false;
    size_t count = 0;
    if (items_) {
      count = nulls[*items_] ? 0 : 1;
      if (count > 0) slice_.items.push_back(lists[kItemList].add(values[*items_]));
    } else if (numbers_ && time_) {
      if (!add_point(values, nulls, time.steps)) return false;
      count = 1;
    } else if (numbers_) {
      const size_t before = slice_.numbers.size();
      if (!add_readings(values)) {
        slice_.numbers.resize(before);
        return false;
      }
      count = (slice_.numbers.size() - before) / std::max<size_t>(decoded.channels, 1);
    } else {
      count = add_flags(values, nulls);
    }
    add_entries(values, time, count);
    return true;
  }

  uint64_t read(FunctionRef<uint64_t(RowSink)> run, size_t full_bytes,
                FunctionRef<void()> when_full) override {
    return read_as(*this, run, full_bytes, when_full);
  }

  void clear_slice(MemoryBlock memory) override {
    slice_.runs.clear();
    slice_.items.clear();
    slice_.times.clear();
    slice_.tiebreaks.clear();
    slice_.numbers.clear();
    slice_.rests.clear();
    slice_.times_in_millionths = slice_bytes = 0;
    if (numbers_) return slice_.numbers.clear(std::move(memory));
    time_ || steps_ ? slice_.times.clear(std::move(memory)) : slice_.items.clear(std::move(memory));
  }

  engine::Columns take_slice() override {
    slice_bytes = 0;
    return std::exchange(slice_, {.joins_runs = slice_.joins_runs});
  }

  Decoded finish(std::span<const engine::ValueImages> added) override {
    Decoded all = Decoder::finish(added);
    if (!time_) return all;
    all.recoding.counts_units = all.scale.step != 1;
    all.scale.listed_rests = Dictionary(*leader, all.values[kOtherList], all.recoding.rest_codes);
    return all;
  }

 private:
  // For a row whose items are an array.
  [[gnu::noinline]] bool decode_array(const Datum* values) {
    const ArrayView array(values[*items_]);
    if (array.size() > kLongestFedArray && leader == nullptr) return false;
    if (steps_ && array.dimensions() > 2) {
      return refuse([&] { return too_many_dimensions(values[*key_], array); });
    }
    if (time_ && !has_elements(array)) return skip("an array without events");
    Time time;
    if (time_ && !read_time(values[*time_], time)) return false;
    const size_t before = slice_.items.size();
    lists[kItemList].add_elements(array, slice_.items);
    add_entries(values, time, slice_.items.size() - before);
    if (steps_) add_steps(array);
    if (consequent_) add_consequent(values[*consequent_]);
    return true;
  }

  // Gives the row's key, time and tiebreak to the `count` items or readings that it has added.
  [[gnu::always_inline]] void add_entries(const Datum* values, const Time& time, size_t count) {
    const Code key = key_ ? lists[kKeyList].add_key(values[*key_]) : 0;
    if (!slice_.joins_runs || slice_.runs.empty() || slice_.runs.back().basket != key) {
      slice_.runs.push_back({key, 0});
      slice_bytes += sizeof(engine::Run);
    }
    slice_.runs.back().items += count;
    slice_bytes += count * entry_bytes_;
    if (!time_) return;
    for (size_t i = 0; i < count; ++i) {
      if (time.rest != 0) slice_.rests.push_back({slice_.times.size(), time.rest});
      slice_.times.push_back(time.steps);
      if (tiebreak_) slice_.tiebreaks.push_back(type_at(*tiebreak_).integer(values[*tiebreak_]));
      if (i % 65536 == 65535) check();
    }
    if (decoded.scale.step == 1) slice_.times_in_millionths = slice_.times.size();
  }

  [[gnu::noinline]] size_t add_flags(const Datum* values, const bool* nulls) {
    const size_t before = slice_.items.size();
    for (size_t i = 0; i < flags_.size(); ++i) {
      if (nulls[flags_[i]] || !DatumGetBool(values[flags_[i]])) continue;
      Code& number = flag_numbers_[i];
      if (number == kNoCode) number = lists[kItemList].add_image(roles.columns[flags_[i]].name);
      slice_.items.push_back(number);
    }
    return slice_.items.size() - before;
  }

  // A step is an element, or a row of a two-dimensional array.
  void add_steps(const ArrayView& array) {
    const size_t step_size = array.dimensions() == 2 ? array.extent(1) : 1;
    for (size_t i = 0; i < array.size(); ++i) {
      if (!array.is_null(i)) slice_.times.push_back(static_cast<int64_t>(i / step_size) + 1);
      if (i % 65536 == 65535) check();
    }
  }

  void add_consequent(Datum value) {
    const size_t before = slice_.items.size();
    if (has_consequent_arrays_) {
      lists[kOtherList].add_elements(ArrayView(value), slice_.items);
    } else {
      slice_.items.push_back(lists[kOtherList].add(value));
    }
    slice_.runs.push_back({0, static_cast<uint32_t>(slice_.items.size() - before)});
  }

  // The channels are successive columns. A missing reading is a NaN that keeps its position, so
  // that no window closes the gap.
  [[gnu::always_inline]] bool add_point(const Datum* values, const bool* nulls, int64_t steps) {
    const size_t before = slice_.numbers.size();
    size_t column = *numbers_;
    for (const NumberColumn& reading : readings_) {
      const double number = nulls[column] ? NAN : reading.number(values[column]);
      if (is_large(number) && !accepts_large(values, reading, number, steps)) {
        slice_.numbers.resize(before);
        return false;
      }
      slice_.numbers.push_back(number);
      ++column;
    }
    return true;
  }

  // For an array of readings.
  [[gnu::noinline]] bool add_readings(const Datum* values) {
    const NumberColumn& reading = readings_[0];
    const NumberRun run = reading.open(values[*numbers_]);
    if (run.count == 0) return true;
    if ((leader == nullptr && run.count > kLongestFedArray) || !accepts_channels(values, run))
      return false;
    const size_t channels = decoded.channels;
    const size_t points = run.count / channels;
    double* numbers = slice_.numbers.extend(run.count);
    Buffer<double> by_channel(channels > 1 ? run.count : 0);
    reading.copy_in_chunks(run, channels > 1 ? by_channel.data() : numbers, check);
    for (size_t i = 0; i < run.count; ++i) {
      if (channels > 1) numbers[i] = by_channel[i % channels * points + i / channels];
      if (is_large(numbers[i]) &&
          !accepts_large(values, reading, numbers[i], static_cast<int64_t>(i / channels) + 1))
        return false;
      if (i % 65536 == 65535) check();
    }
    return true;
  }

  bool accepts_channels(const Datum* values, const NumberRun& run) {
    if (leader == nullptr && run.array && run.array->dimensions() > 1 &&
        (run.array->dimensions() > 2 || run.array->extent(0) > series::kMostChannels)) {
      return false;
    }
    const size_t channels = run.array ? channels_of(*run.array, roles.argument) : 1;
    if (decoded.channels == 0) {
      decoded.channels = channels;
      entry_bytes_ = channels * sizeof(double);
      return leader != nullptr;
    }
    return channels == decoded.channels || refuse([&] {
             return Error(ErrorCode::kBadValue,
                          concat("series ", text_of(*key_, values[*key_]), " of ", roles.argument,
                                 " has ", channels, channels == 1 ? " channel" : " channels",
                                 ", but another has ", decoded.channels),
                          "Give every array the same number of rows, one for each channel.");
           });
  }

  [[gnu::cold]] bool accepts_large(const Datum* values, const NumberColumn& reading, double number,
                                   int64_t steps) {
    if (std::isinf(number)) {
      return refuse([&] {
        return Error(ErrorCode::kBadValue,
                     concat(roles.argument, " has the value ", number, " at ",
                            time_ ? "time " : "position ", decoded.scale.text_of({steps}),
                            key_ ? " of series " + text_of(*key_, values[*key_]) : ""),
                     "Make such values NULL to leave out the windows that hold them.");
      });
    }
    return !reading.holds_bigints() || !std::exchange(watches_bigints_, false) ||
           remark({.is_warning = true,
                   .message =
                       concat(roles.argument, " has bigint values beyond 2^53, which are rounded"),
                   .hint = "Subtract an offset from them."});
  }

  [[gnu::always_inline]] bool read_time(Datum value, Time& time) {
    switch (decoded.scale.type.oid) {
      case INT2OID:
      case INT4OID:
      case INT8OID:
        time.steps = decoded.scale.type.integer(value);
        return true;
      case DATEOID:
        time.steps = DatumGetDateADT(value);
        return !DATE_NOT_FINITE(DatumGetDateADT(value)) || refuse_infinite(value);
      case TIMESTAMPOID:
      case TIMESTAMPTZOID:
        time.steps = DatumGetTimestamp(value);
        return !TIMESTAMP_NOT_FINITE(time.steps) || refuse_infinite(value);
      case TIMEOID:
        time.steps = DatumGetTimeADT(value);
        return true;
      case INTERVALOID:
        return read_interval(value, time);
      default:
        return read_fraction(value, time);
    }
  }

  [[gnu::noinline]] bool read_interval(Datum interval, Time& time) const {
    const std::optional<Millionths> length = length_of_interval(interval);
    if (!length) return refuse_infinite(interval);
    if (has_months(interval)) {
      return refuse_time(
          interval, "has months or years",
          "Their length varies. Subtract two timestamps instead of calling age(), or use "
          "extract(epoch FROM ...), for which a month has 30 days.");
    }
    time.steps = static_cast<int64_t>(*length);
    return fits(*length) ||
           refuse_range(interval, "An interval must be shorter than 292,000 years.");
  }

  [[gnu::noinline]] bool read_fraction(Datum number, Time& time) {
    const std::optional<Millionths> rounded = round_number(decoded.scale.type, number, rest_);
    if (!rounded) return refuse_infinite(number);
    bool is_first_of_its_kind = false;
    if (decoded.scale.step == 1 && fits(*rounded)) [[likely]] {
      time.steps = static_cast<int64_t>(*rounded);
      is_first_of_its_kind = time.steps % kMillion != 0 && std::exchange(are_all_whole_, false);
    } else if (are_all_whole_ && *rounded % kMillion == 0 && fits(*rounded / kMillion)) {
      time.steps = static_cast<int64_t>(*rounded / kMillion);
      is_first_of_its_kind = std::exchange(decoded.scale.step, kMillion) == 1;
    } else {
      return refuse_range(
          number, "Times must fit bigint, and lie within 9.2e12 of zero if any has a fraction.");
    }
    time.rest = code_of_rest();
    return leader != nullptr || !is_first_of_its_kind;
  }

  uint64_t code_of_rest() {
    if (rest_.empty()) return 0;
    if (rest_.size() > kRestDigits || rest_[0] == '-') {
      return engine::TimeRecoding::kListedRest + lists[kOtherList].add_image(rest_);
    }
    rest_.resize(kRestDigits, '0');
    return std::stoull(rest_);
  }

  std::string text_of(size_t column, Datum value) const {
    return pg::quoted(TextCast(type_at(column))(value));
  }

  [[gnu::cold]] bool refuse_time(Datum time, const char* fault, const char* hint) const {
    return refuse([&] {
      return Error(
          ErrorCode::kBadValue,
          concat("a time of ", roles.argument, " is ", text_of(*time_, time), ", which ", fault),
          hint);
    });
  }

  bool refuse_infinite(Datum time) const {
    return refuse_time(time, "is not finite", "Leave such rows out with a WHERE clause.");
  }

  [[gnu::cold]] bool refuse_range(Datum time, const char* detail) const {
    return refuse([&] {
      return Error(
          ErrorCode::kBadValue,
          concat("the times of ", roles.argument, " are out of range at ", text_of(*time_, time)),
          "Subtract an offset from the times, or round them.", detail);
    });
  }

  Error too_many_dimensions(Datum sequence, const ArrayView& array) const {
    return {ErrorCode::kBadValue,
            concat("sequence ", text_of(*key_, sequence), " of ", roles.argument,
                   " is an array of ", array.dimensions(), " dimensions"),
            "Give an element for each step, or two dimensions with a row for each step."};
  }

  engine::Columns& slice_ = decoded.slice;
  // The column of each role.
  const std::optional<size_t> key_, time_, tiebreak_, steps_, items_, consequent_, numbers_;
  const std::vector<size_t> flags_;
  std::vector<Code> flag_numbers_;  // kNoCode until the flag is first true
  const bool has_item_arrays_;
  const bool has_consequent_arrays_;
  std::vector<NumberColumn> readings_;  // from the column numbers_ on
  size_t entry_bytes_ = 0;
  std::string rest_;  // of the last time
  bool are_all_whole_ = true;
  bool watches_bigints_ = true;
};

}  // namespace

std::unique_ptr<Decoder> make_entry_decoder(Roles roles, BackendCall* leader) {
  return std::make_unique<EntryDecoder>(std::move(roles), leader);
}

size_t channels_of(const ArrayView& array, std::string_view argument) {
  if (array.dimensions() > 2) {
    throw Error(ErrorCode::kBadValue,
                concat(argument, " has an array of ", array.dimensions(), " dimensions"),
                "Give one dimension, or two with a row for each channel.");
  }
  const size_t channels = array.dimensions() == 2 ? array.extent(0) : 1;
  check_channels(channels, argument);
  return channels;
}

void check_channels(size_t channels, std::string_view argument) {
  if (channels <= series::kMostChannels) return;
  throw Error(ErrorCode::kLimitExceeded,
              concat(argument, " has ", channels, " channels, more than the limit of ",
                     series::kMostChannels),
              "Select fewer. In an array each row is a channel, with its values in order of time.");
}

}  // namespace pgp::pg
