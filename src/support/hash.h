#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace opscope {

template <class T>
T load_unaligned(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// These hashes stand in for identity inside one process. They are never stored in a file.
inline uint64_t mix(uint64_t a, uint64_t b) {
  const auto product = static_cast<__uint128_t>(a ^ 0x9e3779b97f4a7c15U) * (b ^ 0xd6e8feb86659fd93U);
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// For tables that index by the low bits, where std::hash would leave packed integers as they are.
struct SpreadBits {
  size_t operator()(uint64_t key) const { return mix(key, 0); }
};

inline uint64_t hash_text(std::string_view text) {
  const char* at = text.data();
  const size_t size = text.size();
  if (size < 8) {
    uint64_t word = 0;
    for (size_t i = 0; i < size; ++i) word = (word << 8) | static_cast<uint8_t>(at[i]);
    return mix(word, size);
  }
  uint64_t state = size;
  const char* last = at + size - 8;
  for (; at < last; at += 8) state = mix(load_unaligned<uint64_t>(at), state);
  return mix(load_unaligned<uint64_t>(last), state);
}

}  // namespace opscope
