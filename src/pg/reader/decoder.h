// Decodes rows into a slice of columns, as their Roles say. The same decoder runs in the leader and
// in parallel workers.
//
// Only the leader counts rows that are left out, raises errors about values and sends notices. A
// worker declines every row on which one of those depends, and the plan passes that row on to the
// leader, whose decoder takes it as in a serial read. So a decoder first checks a row, and lists
// the row's values only when it is sure to keep it.
#pragma once

#include <functional>

#include "engine/jobs/columns.h"
#include "pg/call/backend_call.h"
#include "pg/reader/feature_metadata.h"
#include "pg/reader/roles.h"
#include "pg/scan/row_tally.h"
#include "pg/types/time_type.h"

namespace pgp::pg {

// Numbers the values of one column by their positions in a list.
class ValueNumbers {
 public:
  ValueNumbers(const std::function<void()>& check, const ValueType& type)
      : check_(check), interner_(check, type), is_by_value_(type.storage.by_value) {}

  Code add(Datum value) { return forgotten_ + interner_.add(value); }
  // For a column whose values mostly come in runs.
  Code add_key(Datum value) {
    return value == last_word_ && is_by_value_ && last_key_ != kNoCode ? last_key_
                                                                       : find_key(value);
  }
  Code add_image(std::string_view image) { return forgotten_ + interner_.add_image(image); }
  // Appends the numbers of the elements that are not NULL.
  void add_elements(const ArrayView& array, Buffer<Code>& numbers);

  size_t unsent_bytes() const {
    return interner_.values().bytes() - sent_bytes_ + unsent_.bytes.size();
  }
  engine::ValueImages take_unsent();
  // The same for a worker's slice. A worker remembers only so many values, and lists others again.
  engine::ValueImages end_slice();
  // For the leader: its own values, and then those that the workers have `added`.
  ValueList take_values(const engine::ValueImages& added);

 private:
  std::string_view image_of(const Datum& value) const;
  Code find_key(Datum value);

  std::function<void()> check_;
  Interner interner_;
  bool is_by_value_;
  Code forgotten_ = 0;
  size_t sent_ = 0;  // of the interner's values
  size_t sent_bytes_ = 0;
  engine::ValueImages unsent_;
  Code last_key_ = kNoCode;  // in this slice
  Datum last_word_ = 0;
  size_t key_changes_ = 0;  // in this slice
  bool lists_every_key_ = false;
};

// What the leader knows of an input after the read.
struct Decoded {
  engine::Columns slice;          // the rows that have not gone to the engine
  std::vector<ValueList> values;  // each number's value, by list; see engine::kKeyList
  size_t unlisted_keys = 0;       // see Reader::read()
  uint64_t rows = 0;              // that were kept
  size_t channels = 0;            // of readings; 0 if no array had any
  TimeScale scale;
  engine::TimeRecoding recoding;
  FeatureMetadata features;  // without its dictionaries
};

class Decoder : Immovable {
 public:
  // `leader` is null in a worker.
  static std::unique_ptr<Decoder> make(Roles roles, BackendCall* leader);
  virtual ~Decoder() = default;

  // Adds the row to the slice, or leaves it out. Returns false only in a worker, for a row that the
  // leader must get. The values may be toasted.
  virtual bool decode(const Datum* values, const bool* nulls) = 0;
  // For the leader. Returns run(a sink that decodes), and calls `when_full` whenever the slice has
  // reached `full_bytes`. Each kind of decoder makes the sink, so that a row costs one indirect
  // call.
  virtual uint64_t read(FunctionRef<uint64_t(RowSink)> run, size_t full_bytes,
                        FunctionRef<void()> when_full) = 0;
  // Empties the slice. Its largest column is next written to `memory`, if that is not empty.
  virtual void clear_slice(MemoryBlock memory) = 0;
  // Leaves an empty slice that shares no memory with the one returned.
  virtual engine::Columns take_slice() = 0;
  // Ends the leader's decoding. `added` has the workers' values for each list, if workers fed any.
  virtual Decoded finish(std::span<const engine::ValueImages> added);

  const Roles roles;
  Decoded decoded;
  size_t slice_bytes = 0;
  uint64_t rows_read = 0;  // by read()
  std::vector<ValueNumbers> lists;
  RowTally tally;

 protected:
  Decoder(Roles declared, BackendCall* leaders_call);

  const ValueType& type_at(size_t column) const { return roles.columns[column].type; }
  // Why the row is to be left out for a NULL, or null if it is not.
  const std::string* null_reason(const bool* nulls) const {
    for (const size_t column : required_) {
      if (nulls[column]) [[unlikely]] {
        return &roles.of_column[column].if_null;
      }
    }
    return nullptr;
  }

  template <class Kind>
  static uint64_t read_as(Kind& decoder, FunctionRef<uint64_t(RowSink)> run, size_t full_bytes,
                          FunctionRef<void()> when_full) {
    return run([&decoder, full_bytes, when_full](const Datum* values, const bool* nulls) {
      ++decoder.rows_read;
      decoder.decode(values, nulls);
      if (decoder.slice_bytes >= full_bytes) when_full();
    });
  }

  // The next three act in the leader. In a worker they return false, for decode() to return.
  bool skip(std::string_view reason);
  bool remark(Remark remark);
  // Throws make_error().
  template <class MakeError>
  bool refuse(const MakeError& make_error) const {
    if (leader != nullptr) throw make_error();
    return false;
  }

  BackendCall* const leader;
  const std::function<void()> check;  // for a cancel

 private:
  std::vector<size_t> required_;
};

// The two kinds of row. Decoder::make() chooses.
std::unique_ptr<Decoder> make_entry_decoder(Roles roles, BackendCall* leader);
std::unique_ptr<Decoder> make_feature_decoder(Roles roles, BackendCall* leader);

// The rows of the array of a series or a pattern. Throws 22000 if it has more than two dimensions,
// and 54000 for too many channels.
size_t channels_of(const ArrayView& array, std::string_view argument);
// Throws 54000 for too many.
void check_channels(size_t channels, std::string_view argument);

}  // namespace pgp::pg
