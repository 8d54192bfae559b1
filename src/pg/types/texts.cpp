#include "pg/types/texts.h"

#include <algorithm>
#include <cstring>

namespace pgp::pg {
namespace {

constexpr size_t kArrayHeader = ARR_OVERHEAD_NONULLS(1);
// So many bytes may be read from the start of any printed text.
constexpr size_t kShortText = 32;

size_t padded_size(std::string_view text) { return INTALIGN(VARHDRSZ + text.size()); }

const char* append_padded(Buffer<char>& bytes, std::string_view text) {
  const size_t size = padded_size(text);
  char* to = bytes.extend(size);
  std::memset(to + size - sizeof(int32), 0, sizeof(int32));
  SET_VARSIZE(to, VARHDRSZ + text.size());
  std::copy(text.begin(), text.end(), to + VARHDRSZ);
  return to;
}

void check_array_size(size_t bytes) {
  if (bytes <= MaxAllocSize / 4) return;
  throw Error(ErrorCode::kLimitExceeded,
              concat("an array in the result would take ", size_text(bytes)),
              "Use shorter items, such as ids, or lower max_size.");
}

}  // namespace

Texts::Texts(const ValueList& values)
    : values_(values), cast_(values.type()), printed_(values.size()) {
  for (size_t done = 0; done < printed_.size(); done += kMiB) {
    guarded([] { CHECK_FOR_INTERRUPTS(); });
    std::fill_n(&printed_[done], std::min(kMiB, printed_.size() - done), nullptr);
  }
}

void Texts::print(Code code) {
  constexpr size_t kPageBytes = 8 * kKiB;
  scratch_.reset();
  const InContext in_scratch(scratch_);
  const std::string_view text = cast_(values_[code]);
  // A page never grows, so what was printed stays where it is.
  const size_t needed = padded_size(text) + kShortText;
  if (pages_.empty() || pages_.back().bytes() - pages_.back().size() < needed) {
    pages_.emplace_back().reserve(std::max(kPageBytes, needed));
  }
  printed_[code] = append_padded(pages_.back(), text);
}

Datum TextArray::of(Texts& texts, std::span<const Code> codes) {
  size_t total = kArrayHeader;
  for (const Code code : codes) total += INTALIGN(VARSIZE(DatumGetPointer(texts.datum(code))));
  check_array_size(total);
  bytes_.clear();
  char* to = bytes_.extend(total + kShortText) + kArrayHeader;
  for (const Code code : codes) {
    const char* text = start_of(texts.datum(code));
    const size_t size = INTALIGN(VARSIZE(text));
    // Most items are short, and a copy of fixed length needs no call and no guess at a branch.
    std::memcpy(to, text, kShortText);
    if (size > kShortText) std::memcpy(to, text, size);
    to += size;
  }
  bytes_.resize(total);
  size_ = static_cast<int>(codes.size());
  return finish();
}

void TextArray::begin() {
  bytes_.resize(kArrayHeader);
  size_ = 0;
}

void TextArray::add(std::string_view text) {
  append_padded(bytes_, text);
  ++size_;
}

Datum TextArray::finish() {
  check_array_size(bytes_.size());
  auto* array = reinterpret_cast<ArrayType*>(bytes_.data());
  SET_VARSIZE(array, size_ > 0 ? bytes_.size() : sizeof(ArrayType));
  array->ndim = size_ > 0 ? 1 : 0;
  array->dataoffset = 0;
  array->elemtype = TEXTOID;
  ARR_DIMS(array)[0] = size_;
  ARR_DIMS(array)[1] = 1;  // the lower bound
  return PointerGetDatum(array);
}

}  // namespace pgp::pg
