#pragma once

#include <string_view>

#include "core/memory/buffer.h"

namespace pgp::shards {

// Items or events as text. Unlike a std::string's, their memory counts against memory_limit.
class Items {
 public:
  size_t size() const { return ends_.size(); }
  bool empty() const { return ends_.empty(); }

  // Valid until the next item is added.
  std::string_view operator[](size_t index) const {
    const size_t begin = index == 0 ? 0 : ends_[index - 1];
    return {bytes_.data() + begin, ends_[index] - begin};
  }

  void push_back(std::string_view text) {
    bytes_.append(text);
    ends_.push_back(bytes_.size());
  }

 private:
  Buffer<char> bytes_;
  Buffer<size_t> ends_;
};

}  // namespace pgp::shards
