// Rows as packed columns, in the form that a value of table_of holds.
//
// Rows are packed in chunks of about 32 kB. A chunk is its numbers of rows and of columns, and then
// a stream of bytes for each column, all as ASCII (armor.h). Chunks are independent, so those of
// parallel workers are simply joined. In a stream, each row has a variable-length number:
// - A value that is passed by value has its difference from the one before, with the sign in the
//   lowest bit. Most keys and items so take a byte or two.
// - Any other value has 0 if it repeats the one before, or else its size plus 1 and its bytes.
// - NULL is 0 written in two bytes.
#pragma once

#include "core/exec/call.h"
#include "pg/scan/row_source.h"

namespace pgp::pg {

// An aggregate's state. It lies wholly in its memory context, where PostgreSQL counts it against
// work_mem, and it raises PostgreSQL's errors.
class RowPacker {
 public:
  explicit RowPacker(MemoryContext context) : context_(context) {}

  // All rows have the same `columns`, but that leading rows without any stand for all NULLs.
  void add(std::span<const Storage> columns, const Datum* values, const bool* nulls);
  // Adds the rows that another packer has written.
  void add_chunks(std::string_view chunks, uint64_t rows);

  uint64_t rows() const { return rows_; }
  size_t size() const { return sealed_chars_ + open_chars(); }
  // Writes size() characters, and returns their end.
  char* write(char* to) const;

 private:
  struct Stream {
    char* bytes;
    size_t size;
    size_t capacity;
    uint64_t last;     // the last value, or the end of its bytes; 0 at the start of a chunk
    size_t last_size;  // of those bytes
  };
  struct Sealed {
    char* chars() { return reinterpret_cast<char*>(this + 1); }

    Sealed* next;
    size_t size;
  };

  void put(Stream& stream, const Storage& storage, Datum value, bool is_null);
  void reserve(Stream& stream, size_t more);
  size_t open_chars() const;
  char* write_open(char* to) const;
  char* add_sealed(size_t chars);
  void seal();

  MemoryContext context_;
  std::span<Stream> streams_;  // of the open chunk
  size_t open_rows_ = 0;
  Sealed* first_ = nullptr;
  Sealed* last_ = nullptr;
  size_t sealed_chars_ = 0;
  uint64_t rows_ = 0;
};

// Raises 54000 unless a value can hold so many characters.
void check_packed_size(size_t chars);

// Passes the rows to `sink`. The chunks are not checked: they must be a RowPacker's, of `columns`.
void unpack_chunks(Call& call, std::string_view chunks, std::span<const Column> columns,
                   RowSink sink);

}  // namespace pgp::pg
