#pragma once

#include "tools/archive/bucket.h"
#include "tools/archive/store.h"

namespace cleave::archive {

// A prefix in an S3 bucket. It needs no conditional writes, only that a read or a list sees every
// write that was answered before it. An owner on another machine is ousted after `term` of silence.
std::unique_ptr<Store> bucket_store(const BucketAddress& address,
                                    Duration term = std::chrono::seconds{30});

}  // namespace cleave::archive
