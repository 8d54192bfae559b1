#include "pg/query/digest.h"

#include <algorithm>
#include <stdexcept>

#include "core/base/basics.h"
#include "pg/base/api.h"

extern "C" {
#include "common/cryptohash.h"
}

namespace pgp::pg {
namespace {

Digest sha256(uint8 prefix, std::string_view bytes) {
  Digest digest;
  pg_cryptohash_ctx* context = pg_cryptohash_create(PG_SHA256);
  bool failed = pg_cryptohash_init(context) < 0 || pg_cryptohash_update(context, &prefix, 1) < 0;
  for (size_t done = 0; done < bytes.size() && !failed; done += kMiB) {
    CHECK_FOR_INTERRUPTS();
    failed = pg_cryptohash_update(context, reinterpret_cast<const uint8*>(bytes.data() + done),
                                  std::min(kMiB, bytes.size() - done)) < 0;
  }
  if (failed || pg_cryptohash_final(context, digest.data(), digest.size()) < 0) {
    elog(ERROR, "could not compute SHA-256: %s", pg_cryptohash_error(context));
  }
  pg_cryptohash_free(context);
  return digest;
}

}  // namespace

void Hasher::add_text(std::string_view text) {
  add(text.size());
  if (text.size() <= pending_.size() / 2) {
    append(text);
  } else {
    add(sha256(0, text));
  }
}

Digest Hasher::digest() const { return sha256(starts_with_digest_, {pending_.data(), size_}); }

void Hasher::append(std::string_view bytes) {
  if (bytes.size() > pending_.size() / 2) throw std::logic_error("too many bytes for a hasher");
  if (size_ + bytes.size() > pending_.size()) {
    size_ = std::ranges::copy(digest(), pending_.begin()).out - pending_.begin();
    starts_with_digest_ = true;
  }
  std::ranges::copy(bytes, pending_.begin() + size_);
  size_ += bytes.size();
}

}  // namespace pgp::pg
