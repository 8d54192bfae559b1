#include "pg/table_of/packed_rows.h"

#include "pg/base/scratch.h"
#include "pg/table_of/armor.h"

namespace pgp::pg {
namespace {

constexpr size_t kChunkBytes = 32 * kKiB;
constexpr size_t kLongestNumber = 10;

char* put_varint(char* to, uint64_t number) {
  for (; number >= 0x80; number >>= 7) *to++ = static_cast<char>(number | 0x80);
  *to++ = static_cast<char>(number);
  return to;
}

// Reads one column of a chunk, row after row.
class StreamReader {
 public:
  explicit StreamReader(const Storage& storage) : storage_(storage) {}

  void open(const char*& chunk) {
    armor::take_bytes(chunk, bytes_);
    next_ = bytes_.data();
    value_ = 0;
  }

  // Returns false for NULL.
  bool read(Datum& value) {
    uint64_t number = *next_++;
    if (number >= 0x80) {
      number &= 0x7f;
      for (int shift = 7; next_[-1] >= 0x80; shift += 7)
        number |= uint64_t{*next_++ & 0x7fU} << shift;
      if (number == 0) return false;
    }
    if (storage_.by_value) {
      value_ += number >> 1 ^ -(number & 1);
    } else if (number > 0) {
      aligned_.clear();
      storage_.append_image(aligned_, {reinterpret_cast<const char*>(next_), number - 1});
      next_ += number - 1;
      value_ = PointerGetDatum(aligned_.data());
    }
    value = value_;
    return true;
  }

 private:
  Storage storage_;
  Buffer<uint8_t> bytes_;
  const uint8_t* next_ = nullptr;
  Datum value_ = 0;
  Buffer<char> aligned_;
};

}  // namespace

void check_packed_size(size_t chars) {
  // The margin is for the padding of the last chunk.
  if (chars < MaxAllocSize - kMiB) return;
  ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
          errmsg("the rows of table_of take more than 1 GB"),
          errhint("Name a table or a view in the call, or give the query as text."));
}

void RowPacker::reserve(Stream& stream, size_t more) {
  check_packed_size(armor::chars_for(stream.size + more));
  stream.capacity = pg_nextpower2_64(std::max<size_t>(stream.size + more, 64));
  stream.bytes =
      static_cast<char*>(stream.bytes == nullptr ? MemoryContextAllocHuge(context_, stream.capacity)
                                                 : repalloc_huge(stream.bytes, stream.capacity));
}

[[gnu::always_inline]] inline void RowPacker::put(Stream& stream, const Storage& storage,
                                                  Datum value, bool is_null) {
  std::string_view image;
  if (!is_null && !storage.by_value) {
    // image_of() would detoast too, but throws where this class may not.
    image = storage.image_of(storage.length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_PACKED(value))
                                                  : value);
  }
  const size_t most = kLongestNumber + image.size();
  if (stream.capacity - stream.size < most) reserve(stream, most);
  char* to = stream.bytes + stream.size;
  if (is_null) {
    to = std::copy_n("\x80", 2, to);
  } else if (storage.by_value) {
    const auto step = static_cast<int64_t>(value - std::exchange(stream.last, value));
    to = put_varint(to, static_cast<uint64_t>(step) << 1 ^ static_cast<uint64_t>(step >> 63));
  } else if (stream.last > 0 &&
             same_bytes(image, {stream.bytes + stream.last - stream.last_size, stream.last_size})) {
    *to++ = 0;
  } else {
    to = std::copy(image.begin(), image.end(), put_varint(to, image.size() + 1));
    stream.last = to - stream.bytes;
    stream.last_size = image.size();
  }
  stream.size = to - stream.bytes;
}

void RowPacker::add(std::span<const Storage> columns, const Datum* values, const bool* nulls) {
  if (streams_.size() != columns.size()) [[unlikely]] {
    seal();
    void* memory = MemoryContextAllocZero(context_, columns.size() * sizeof(Stream));
    streams_ = {static_cast<Stream*>(memory), columns.size()};
  }
  size_t bytes = 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    put(streams_[i], columns[i], values[i], nulls[i]);
    bytes += streams_[i].size;
  }
  ++rows_;
  ++open_rows_;
  if (bytes >= kChunkBytes) seal();
}

void RowPacker::add_chunks(std::string_view chunks, uint64_t rows) {
  seal();
  std::ranges::copy(chunks, add_sealed(chunks.size()));
  rows_ += rows;
}

size_t RowPacker::open_chars() const {
  size_t chars = 2 * armor::kNumberChars;
  for (const Stream& stream : streams_) chars += armor::chars_for(stream.size);
  return open_rows_ > 0 ? chars : 0;
}

char* RowPacker::write_open(char* to) const {
  if (open_rows_ == 0) return to;
  to = armor::put_number(armor::put_number(to, open_rows_), streams_.size());
  for (const Stream& stream : streams_) to = armor::put_bytes(to, {stream.bytes, stream.size});
  return to;
}

char* RowPacker::add_sealed(size_t chars) {
  check_packed_size(sealed_chars_ + chars);
  auto* added = new (MemoryContextAlloc(context_, sizeof(Sealed) + chars)) Sealed{nullptr, chars};
  (last_ != nullptr ? last_->next : first_) = added;
  last_ = added;
  sealed_chars_ += chars;
  return added->chars();
}

void RowPacker::seal() {
  if (open_rows_ == 0) return;
  write_open(add_sealed(open_chars()));
  for (Stream& stream : streams_) stream.size = stream.last = 0;
  open_rows_ = 0;
}

char* RowPacker::write(char* to) const {
  for (Sealed* next = first_; next != nullptr; next = next->next) {
    CHECK_FOR_INTERRUPTS();
    to = std::copy_n(next->chars(), next->size, to);
  }
  return write_open(to);
}

void unpack_chunks(Call& call, std::string_view chunks, std::span<const Column> columns,
                   RowSink sink) {
  std::vector<StreamReader> readers;
  readers.reserve(columns.size());
  for (const Column& column : columns) readers.emplace_back(column.type.storage);
  Buffer<Datum> values(columns.size(), 0);
  Buffer<bool> nulls(columns.size());
  const Scratch per_row;
  const InContext in_row(per_row);
  for (const char* next = chunks.data(); next != chunks.data() + chunks.size();) {
    call.set_progress(static_cast<double>(next - chunks.data()) /
                      static_cast<double>(chunks.size()));
    const uint64_t rows = armor::take_number(next);
    const std::span present = std::span(readers).first(armor::take_number(next));
    for (StreamReader& reader : present) reader.open(next);
    std::ranges::fill(nulls, true);
    for (uint64_t row = 0; row < rows; ++row) {
      if (row % 256 == 0) call.check();
      for (size_t i = 0; i < present.size(); ++i) nulls[i] = !present[i].read(values[i]);
      sink(values.data(), nulls.data());
      per_row.reset();
    }
  }
}

}  // namespace pgp::pg
