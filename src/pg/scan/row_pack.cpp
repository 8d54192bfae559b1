#include "pg/scan/row_pack.h"

#include "core/base/error.h"

namespace pgp::pg {

void PackWriter::add(const Datum* values, const bool* nulls) {
  const size_t width = columns_.size();
  auto* out = reinterpret_cast<Datum*>(bytes_.extend(width * sizeof(Datum)));
  char* out_nulls = nulls_.extend(width);
  for (size_t column = 0; column < width; ++column) {
    const Storage& storage = columns_[column];
    out_nulls[column] = static_cast<char>(nulls[column]);
    out[column] = nulls[column] || storage.by_value
                      ? values[column]
                      : storage.append_image(heap_, storage.image_of(values[column]));
  }
  ++rows_;
}

Datum PackWriter::finish() {
  bytes_.append(nulls_);
  bytes_.extend(MAXALIGN(bytes_.size()) - bytes_.size());
  bytes_.append(heap_);
  if (!AllocSizeIsValid(bytes_.size() + kKiB)) {
    throw Error(ErrorCode::kLimitExceeded, "a row is too large to be read in parallel",
                "Set max_parallel_workers_per_gather to 0.");
  }
  auto* header = reinterpret_cast<PackHeader*>(bytes_.data());
  *header = {0, rows_, rows_ + fed_};
  SET_VARSIZE(header, bytes_.size());
  return PointerGetDatum(header);
}

void PackWriter::clear() {
  bytes_.resize(sizeof(PackHeader));
  nulls_.clear();
  heap_.clear();
  rows_ = 0;
  fed_ = 0;
}

}  // namespace pgp::pg
