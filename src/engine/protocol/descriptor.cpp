#include "engine/protocol/descriptor.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <new>

namespace pgp::engine {

Descriptor make_memory_file(size_t bytes) {
  Descriptor file(memfd_create("pg_patterns", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ftruncate(file.number(), static_cast<off_t>(bytes)) != 0) throw std::bad_alloc();
  // Touching a page that another process has cut off would be a crash.
  fcntl(file.number(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
  return file;
}

Mapping::Mapping(const Descriptor& file, size_t bytes, Access access) {
  const int rights = access == Access::kWrite ? PROT_READ | PROT_WRITE : PROT_READ;
  void* start = mmap(nullptr, bytes, rights, MAP_SHARED, file.number(), 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  bytes_ = {static_cast<std::byte*>(start), bytes};
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

}  // namespace pgp::engine
