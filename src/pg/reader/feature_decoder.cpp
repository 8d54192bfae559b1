// Rows of (id, [label or target,] feature, ...), as a FeatureTable.
//
// The leader keeps the FeatureMetadata. So a worker declines its first row, which gives the width,
// its first row with a negative number, and every row that is incomplete or all zeros.
#include "engine/jobs/build_jobs.h"
#include "pg/reader/decoder.h"
#include "pg/reader/feature_writer.h"
#include "pg/types/numbers.h"
#include "pg/types/value_order.h"

namespace pgp::pg {
namespace {

// Names no argument, so that a call with the same fault in both of its inputs sends one warning.
Remark rounded_bigint_remark(size_t feature_column) {
  return {.is_warning = true,
          .message = concat(
              "feature column ", feature_column,
              " has a bigint that float8 cannot hold, so different values may count as equal"),
          .hint =
              "Cast a hash to bit(64), for hamming. Cast an id to text, for mixed_euclidean or "
              "gower. Subtract an offset from a quantity, or cast it to float8 to accept the "
              "rounding."};
}

class FeatureDecoder final : public Decoder {
 public:
  FeatureDecoder(Roles declared, BackendCall* call)
      : Decoder(std::move(declared), call),
        lists_ids_(options_.sorts_ids && !type_at(0).is_integer()),
        has_labels_(roles.find(Role::kLabel)),
        target_(roles.find(Role::kTarget) ? NumberColumn::of(type_at(1)) : std::nullopt),
        first_feature_(has_labels_ || target_ ? 2 : 1),
        nominals_(roles.all(Role::kNominal)) {
    std::vector<ValueType> types;
    for (const Column& column : roles.columns) types.push_back(column.type);
    writer_ = FeatureWriter::make(types, first_feature_, roles.find(Role::kBits).has_value());
    lists.emplace_back(check, type_at(0));
    lists.emplace_back(check, has_labels_ ? type_at(1) : bytewise_text());
    for (const size_t column : nominals_) lists.emplace_back(check, type_at(column));
    metadata_.is_double = writer_->shape().is_double;
    metadata_.width = options_.pattern_width.value_or(0);
    take_slice();
  }

  [[gnu::always_inline]] bool decode(const Datum* values, const bool* nulls) override {
    if (const std::string* reason = null_reason(nulls)) return skip(*reason);
    match::FeatureTable& table = *decoded.slice.features;
    writer_->open(values, nulls);
    const bool has_numbers = !writer_->has_nulls();
    if (!has_numbers && !options_.keeps_incomplete) return skip(kNullFeature);
    const bool is_complete =
        has_numbers && std::ranges::none_of(nominals_, [&](size_t i) { return nulls[i]; });
    if (!is_complete && leader == nullptr) return false;
    if ((writer_->width() != table.width || !has_rows_ || options_.keeps_incomplete) &&
        !check_width(values[0])) {
      return false;
    }
    const std::optional<size_t> rounded = writer_->first_rounded_bigint();
    if (rounded && !remark(rounded_bigint_remark(*rounded + 1 - first_feature_))) return false;
    const cpu::NumberSummary seen = writer_->write(table);
    if ((!seen.all_finite || seen.all_zero ||
         (seen.may_be_negative && !metadata_.first_negative)) &&
        !inspect_numbers(values[0], seen, has_numbers)) {
      return false;
    }
    if (target_ && !add_target(values)) return false;

    if (has_labels_) table.outcomes.push_back(lists[engine::kItemList].add(values[1]));
    for (size_t i = 0; i < nominals_.size(); ++i) {
      const size_t column = nominals_[i];
      table.codes.push_back(nulls[column] ? kNoCode
                                          : lists[engine::kOtherList + i].add(values[column]));
    }
    if (table.is_packed && options_.keeps_incomplete) {
      table.are_incomplete.push_back(is_complete ? 0 : 1);
    }
    if (!is_complete) {
      ++table.incomplete_rows;
      ++metadata_.incomplete_rows;
    }
    table.add_row(lists_ids_ ? lists[engine::kKeyList].add_key(values[0])
                             : unsorted_id(table, type_at(0), values[0]));
    slice_bytes = table.used_bytes();
    // A source counts rows between its checks, and a wide row is worth many.
    if (table.width > 1024) check();
    return true;
  }

  uint64_t read(FunctionRef<uint64_t(RowSink)> run, size_t full_bytes,
                FunctionRef<void()> when_full) override {
    return read_as(*this, run, full_bytes, when_full);
  }

  void clear_slice(MemoryBlock memory) override {
    decoded.slice.features->clear_rows(std::move(memory));
    slice_bytes = 0;
  }

  engine::Columns take_slice() override {
    auto table = std::make_shared<match::FeatureTable>();
    table->is_double = writer_->shape().is_double;
    table->is_packed = writer_->shape().is_packed;
    table->width = metadata_.width;
    table->cardinalities.resize(nominals_.size());
    slice_bytes = 0;
    return std::exchange(decoded.slice, {.features = std::move(table)});
  }

  Decoded finish(std::span<const engine::ValueImages> added) override {
    metadata_.column_widths = writer_->known_widths();
    decoded.slice.features->number_types = writer_->number_types();
    return Decoder::finish(added);
  }

 private:
  std::string text_of_id(Datum id) const {
    const ValueType& type = type_at(0);
    return type.is_integer() ? concat(type.integer(id)) : pg::quoted(TextCast(type)(id));
  }

  std::string describe_row(Datum id) const {
    return concat("the row of ", roles.argument, " with id ", text_of_id(id));
  }

  // Without a pattern, the first row sets the width.
  bool check_width(Datum id) {
    match::FeatureTable& table = *decoded.slice.features;
    const size_t features = writer_->width() + nominals_.size();
    if (features > match::kMaxFeatures) {
      if (leader == nullptr) return false;
      check_feature_limit(describe_row(id), features, table.is_packed);
    }
    writer_->learn_widths([&](size_t position, size_t added) {
      if (!has_rows_ || leader == nullptr) return;
      const engine::Gap gap{position, added};
      gap.insert_into(*leader, table);
      metadata_.width = table.width;
      leader->jobs().run(engine::WidenFeatures{gap});
    });
    if (!std::exchange(has_rows_, true)) {
      if (!options_.pattern_width) table.width = metadata_.width = writer_->width();
      if (leader == nullptr) return false;
      metadata_.first_id = text_of_id(id);
    }
    if (writer_->width() != table.width) {
      return refuse([&] {
        return wrong_width(
            roles.argument, text_of_id(id), features,
            options_.pattern_width ? "the pattern" : concat("the row with id ", metadata_.first_id),
            table.width + nominals_.size(), table.is_packed);
      });
    }
    return features > 0 || writer_->has_null_column() || refuse([&] {
             return Error(ErrorCode::kBadValue, concat(describe_row(id), " has no features"),
                          concat("Leave out the rows whose ",
                                 table.is_packed ? "bit strings" : "arrays", " are empty."));
           });
  }

  // For the row that was written last and is not yet counted.
  bool inspect_numbers(Datum id, const cpu::NumberSummary& seen, bool is_complete) {
    if (seen.all_zero) {
      metadata_.zero_rows += is_complete ? 1 : 0;
      return leader != nullptr;
    }
    const match::Rows rows = decoded.slice.features->rows();
    std::optional<double> infinite;
    for (size_t column = 0; column < rows.width; ++column) {
      const double value = rows.number(rows.count, column);
      if (std::isinf(value)) infinite = value;
      if (value < 0 && is_complete && !metadata_.first_negative) {
        metadata_.first_negative = {leader != nullptr ? text_of_id(id) : "", value};
      }
    }
    if (seen.all_finite) return leader != nullptr;
    return refuse([&] {
      return Error(
          ErrorCode::kBadValue, concat(describe_row(id), " holds ", infinite.value_or(NAN)),
          "Features must be finite. Replace such values by NULL, or leave their rows out.");
    });
  }

  bool add_target(const Datum* values) {
    const double target = target_->number(values[1]);
    if (!std::isfinite(target)) {
      return refuse([&] {
        return Error(ErrorCode::kBadValue,
                     concat(describe_row(values[0]), " has the target ", target),
                     "Targets must be finite. Leave such rows out.");
      });
    }
    decoded.slice.features->outcomes.push_back(target);
    return true;
  }

  const FeatureOptions& options_ = roles.features;
  FeatureMetadata& metadata_ = decoded.features;
  const bool lists_ids_;
  const bool has_labels_;
  const std::optional<NumberColumn> target_;
  const size_t first_feature_;
  const std::vector<size_t> nominals_;
  std::unique_ptr<FeatureWriter> writer_;
  bool has_rows_ = false;
};

}  // namespace

std::unique_ptr<Decoder> make_feature_decoder(Roles roles, BackendCall* leader) {
  return std::make_unique<FeatureDecoder>(std::move(roles), leader);
}

int64_t unsorted_id(match::FeatureTable& table, const ValueType& type, Datum id) {
  if (type.is_integer()) return type.integer(id);
  if (type.storage.by_value) return static_cast<int64_t>(id);
  return match::add_id_image(table.id_images, type.storage.image_of(id));
}

}  // namespace pgp::pg
