#pragma once

#include <Python.h>

#include <array>
#include <atomic>
#include <deque>
#include <stdexcept>
#include <unordered_map>
#include <vector>

#include "adapters/python/interpreter.h"

namespace opscope::python {

// Keeps a `Note` about Python objects without changing them or keeping them alive. A note is reset when its
// object dies and its memory is reused but never freed, so a stale pointer to one is safe to read.
template <class Note>
class ObjectNotes {
 public:
  struct Entry {
    std::atomic<PyObject*> object{nullptr};
    Note note;
    PyObject* weak_reference = nullptr;
  };

  // Never destroyed: objects die, and threads run, after static destructors.
  static ObjectNotes& instance() {
    static auto* const notes = new ObjectNotes();
    return *notes;
  }

  // Needs no GIL while the caller keeps `object` alive. It may miss an entry that `get` would return.
  Entry* find(const PyObject* object) const {
    for (size_t probe = 0; probe < kProbes; ++probe) {
      Entry* entry = shortcuts_[slot(object, probe)].load(std::memory_order_acquire);
      if (entry == nullptr || entry->object.load(std::memory_order_acquire) == object) return entry;
    }
    return nullptr;
  }

  // The entry for `object`, filled by `fill(note)` if it is new. Needs an Interlude.
  template <class Fill>
  Entry& get(PyObject* object, const Fill& fill) {
    if (Entry* entry = find(object)) return *entry;
    const auto known = entries_.find(object);
    Entry& entry = known != entries_.end() ? *known->second : add(object, fill);
    size_t probe = 0;
    for (; probe + 1 < kProbes; ++probe) {
      const Entry* holder = shortcuts_[slot(object, probe)];
      if (holder == nullptr || holder->object == nullptr) break;
    }
    shortcuts_[slot(object, probe)].store(&entry, std::memory_order_release);
    return entry;
  }

 private:
  static constexpr unsigned kSlotBits = 15;
  static constexpr size_t kProbes = 8;

  static size_t slot(const PyObject* object, size_t probe) {
    const uint64_t spread = reinterpret_cast<uintptr_t>(object) * 0x9e3779b97f4a7c15U;
    return ((spread >> (64 - kSlotBits)) + probe) & ((size_t{1} << kSlotBits) - 1);
  }

  template <class Fill>
  Entry& add(PyObject* object, const Fill& fill) {
    static PyMethodDef on_death{"forget", forget, METH_O, nullptr};
    if (unused_.empty()) unused_.push_back(&storage_.emplace_back());
    Entry& entry = *unused_.back();
    const Reference address(PyLong_FromVoidPtr(&entry));
    const Reference callback(address ? PyCFunction_New(&on_death, address.get()) : nullptr);
    entry.weak_reference = callback ? PyWeakref_NewRef(object, callback.get()) : nullptr;
    if (entry.weak_reference == nullptr) throw std::runtime_error("Python is out of memory");
    unused_.pop_back();
    fill(entry.note);
    entries_.emplace(object, &entry);
    entry.object.store(object, std::memory_order_release);
    return entry;
  }

  static PyObject* forget(PyObject* address, PyObject* /*weak_reference*/) {
    auto* entry = static_cast<Entry*>(PyLong_AsVoidPtr(address));
    instance().entries_.erase(entry->object.exchange(nullptr));
    entry->note.reset();
    instance().unused_.push_back(entry);
    Py_CLEAR(entry->weak_reference);
    Py_RETURN_NONE;
  }

  std::array<std::atomic<Entry*>, size_t{1} << kSlotBits> shortcuts_{};
  std::unordered_map<const PyObject*, Entry*> entries_;
  std::deque<Entry> storage_;
  std::vector<Entry*> unused_;
};

}  // namespace opscope::python
