#pragma once

#include <string>
#include <string_view>

namespace cleave::archive {

enum class Compression { none, gzip, zstd };

// As Hadoop's codecs know them.
std::string_view extension_of(Compression compression);

// A whole gzip member or zstd frame. Readers take several in a row as one stream, so a file that
// is being written needs no compressor of its own. The result lives in `bytes` or in `space`.
std::string_view compress(Compression compression, std::string_view bytes, std::string& space);

}  // namespace cleave::archive
