#include "extension/pg/shared.h"

#include <utility>

extern "C" {
#include "storage/ipc.h"
#include "storage/shmem.h"
}

namespace cleave::extension {

SharedArea::SharedArea(const char* name, Count count, std::size_t each,
                       void (*fill)(void*, std::size_t))
    : next_(std::exchange(first, this)), name_(name), count_(count), each_(each), fill_(fill) {}

void SharedArea::request_all() {
  for (const SharedArea* area = first; area != nullptr; area = area->next_) {
    RequestAddinShmemSpace(CACHELINEALIGN(area->count_() * area->each_));
    RequestNamedLWLockTranche(area->name_, 1);
  }
}

void SharedArea::lay_out_all() {
  for (SharedArea* area = first; area != nullptr; area = area->next_) {
    bool exists = false;
    area->size_ = area->count_();
    area->memory_ = ShmemInitStruct(area->name_, area->size_ * area->each_, &exists);
    area->lock_ = &GetNamedLWLockTranche(area->name_)->lock;
    if (!exists) area->fill_(area->memory_, area->size_);
  }
}

}  // namespace cleave::extension
