#include "adapters/torch/origins.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "support/hash.h"

namespace opscope::torch {
namespace {

constexpr uint64_t kPageSize = 512;
constexpr size_t kMaxPages = 2048;

}  // namespace

struct Origins::Page {
  std::array<std::atomic<Origin>, kPageSize> origins{};
};

namespace {

using PagePointer = std::shared_ptr<Origins::Page>;

class Pages {
 public:
  static Pages& instance() {
    static auto* const pages = new Pages();
    return *pages;
  }

  PagePointer find(uint64_t key) {
    const std::scoped_lock lock(mutex_);
    const auto found = pages_.find(key);
    return found == pages_.end() ? nullptr : found->second;
  }

  PagePointer find_or_add(uint64_t key) {
    if (PagePointer page = find(key)) return page;
    auto page = std::make_shared<Origins::Page>();
    const std::scoped_lock lock(mutex_);
    pages_.emplace(key, page);
    oldest_first_.push_back(key);
    // A page that a thread still holds is in use, however old it is.
    for (size_t tries = pages_.size(); pages_.size() > kMaxPages && tries > 0; --tries) {
      const uint64_t oldest = oldest_first_.front();
      oldest_first_.pop_front();
      if (pages_.at(oldest).use_count() > 1) {
        oldest_first_.push_back(oldest);
      } else {
        pages_.erase(oldest);
      }
    }
    return page;
  }

 private:
  Pages() {
    constexpr auto kUnlock = [] { instance().mutex_.unlock(); };
    ::pthread_atfork([] { instance().mutex_.lock(); }, kUnlock, kUnlock);
  }

  std::mutex mutex_;
  std::unordered_map<uint64_t, PagePointer> pages_;
  std::deque<uint64_t> oldest_first_;
};

}  // namespace

void Origins::prepare() { Pages::instance(); }

uint64_t Origins::page_key(uint64_t thread, uint64_t number) const {
  return mix((uint64_t{lineage_} << 40) ^ thread, number / kPageSize);
}

void Origins::turn_to(PagePointer& page, uint64_t key, bool may_add) {
  page = may_add ? Pages::instance().find_or_add(key) : Pages::instance().find(key);
}

void Origins::assign(uint64_t thread, uint64_t first, uint64_t stop, Origin origin) {
  for (uint64_t number = first; number < stop; ++number) {
    const uint64_t key = page_key(thread, number);
    if (key != writing_key_) turn_to(writing_, writing_key_ = key, true);
    writing_->origins[number % kPageSize].store(origin, std::memory_order_relaxed);
  }
}

Origin Origins::find(uint64_t thread, uint64_t number) {
  const uint64_t key = page_key(thread, number);
  if (!reading_ || key != reading_key_) turn_to(reading_, reading_key_ = key, false);
  return reading_ ? reading_->origins[number % kPageSize].load(std::memory_order_relaxed) : Origin{};
}

}  // namespace opscope::torch
