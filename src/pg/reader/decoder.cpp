#include "pg/reader/decoder.h"

namespace pgp::pg {

void ValueNumbers::add_elements(const ArrayView& array, Buffer<Code>& numbers) {
  const size_t before = numbers.size();
  interner_.add_elements(array, numbers);
  if (forgotten_ == 0) return;
  for (Code& number : std::span(numbers).subspan(before)) number += forgotten_;
}

std::string_view ValueNumbers::image_of(const Datum& value) const {
  if (!is_by_value_) return interner_.values().image_of(value);
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

Code ValueNumbers::find_key(Datum value) {
  last_word_ = value;
  value = interner_.canonical(value);
  const std::string_view image = image_of(value);
  if (!is_by_value_ && last_key_ != kNoCode &&
      same_bytes(image, lists_every_key_ ? unsent_[unsent_.size() - 1]
                                         : image_of(interner_.values()[last_key_ - forgotten_]))) {
    return last_key_;
  }
  if (lists_every_key_) {
    unsent_.push_back(image);
    return last_key_ = forgotten_++;
  }
  ++key_changes_;
  return last_key_ = is_by_value_ ? add(value) : add_image(image);
}

engine::ValueImages ValueNumbers::take_unsent() {
  const ValueList& values = interner_.values();
  for (; sent_ < values.size(); ++sent_) {
    if (sent_ % 4096 == 4095) check_();
    unsent_.push_back(image_of(values[sent_]));
  }
  sent_bytes_ = values.bytes();
  last_key_ = kNoCode;
  return std::exchange(unsent_, {});
}

// The engine merges the values that are listed twice. So a worker's list may stay small enough for
// the processor's cache, and keys that hardly ever come again need not be looked up at all.
engine::ValueImages ValueNumbers::end_slice() {
  constexpr size_t kSampleOfKeys = 32768;
  engine::ValueImages images = take_unsent();
  const size_t looked_up = std::exchange(key_changes_, 0);
  if (looked_up > 0 && sent_ >= kSampleOfKeys && images.size() >= looked_up - looked_up / 16) {
    lists_every_key_ = true;
  } else if (sent_bytes_ <= kMiB) {
    return images;
  }
  interner_ = Interner(check_, interner_.values().type());
  forgotten_ += std::exchange(sent_, 0);
  sent_bytes_ = 0;
  return images;
}

ValueList ValueNumbers::take_values(const engine::ValueImages& added) {
  ValueList values = std::move(interner_).take_values();
  for (size_t i = 0; i < added.size(); ++i) {
    if (i % 4096 == 0) check_();
    if (values.type().storage.by_value) {
      values.push_back(load_unaligned<Datum>(added[i].data()));
    } else {
      values.push_image(added[i]);
    }
  }
  return values;
}

std::unique_ptr<Decoder> Decoder::make(Roles roles, BackendCall* leader) {
  const auto make_kind = roles.find(Role::kId) ? make_feature_decoder : make_entry_decoder;
  return make_kind(std::move(roles), leader);
}

Decoder::Decoder(Roles declared, BackendCall* leaders_call)
    : roles(std::move(declared)), leader(leaders_call), check([leaders_call] {
        leaders_call != nullptr ? leaders_call->check() : InterruptListener().idle();
      }) {
  for (size_t column = 0; column < roles.of_column.size(); ++column) {
    if (!roles.of_column[column].if_null.empty()) required_.push_back(column);
  }
}

Decoded Decoder::finish(std::span<const engine::ValueImages> added) {
  const engine::ValueImages none;
  for (size_t list = 0; list < lists.size(); ++list) {
    decoded.values.push_back(lists[list].take_values(added.empty() ? none : added[list]));
  }
  lists.clear();
  return std::move(decoded);
}

bool Decoder::skip(std::string_view reason) {
  if (leader != nullptr) tally.skip(reason, 1);
  return leader != nullptr;
}

bool Decoder::remark(Remark remark) {
  if (leader != nullptr) tally.remark(std::move(remark));
  return leader != nullptr;
}

}  // namespace pgp::pg
