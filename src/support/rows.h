#pragma once

#include <cstddef>
#include <cstdlib>
#include <new>
#include <type_traits>
#include <utility>

namespace opscope {

// An array that grows by realloc, which remaps a large block where std::vector would hold it twice.
template <class Row>
class Rows {
  static_assert(std::is_trivially_copyable_v<Row>);

 public:
  Rows() = default;
  Rows(Rows&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)),
        size_(std::exchange(other.size_, 0)),
        capacity_(std::exchange(other.capacity_, 0)) {}
  ~Rows() { std::free(data_); }

  void push_back(const Row& row) {
    if (size_ == capacity_) [[unlikely]] {
      const size_t capacity = (capacity_ * 2) + 2;
      void* grown = std::realloc(data_, capacity * sizeof(Row));
      if (grown == nullptr) throw std::bad_alloc();
      data_ = static_cast<Row*>(grown);
      capacity_ = capacity;
    }
    data_[size_++] = row;
  }

  void erase_from(const Row* first) { size_ = static_cast<size_t>(first - data_); }

  Row& operator[](size_t index) { return data_[index]; }
  const Row& operator[](size_t index) const { return data_[index]; }
  Row* begin() { return data_; }
  Row* end() { return data_ + size_; }
  const Row* begin() const { return data_; }
  const Row* end() const { return data_ + size_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

 private:
  Row* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace opscope
