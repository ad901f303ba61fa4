#include "tools/archive/compression.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <memory>

#include "tools/feed/sink.h"

namespace cleave::archive {
namespace {

std::string_view gzip(std::string_view bytes, std::string& space) {
  constexpr int kWithGzipHeader = 16;
  z_stream stream{};
  int code = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + kWithGzipHeader,
                          MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);
  if (code == Z_OK) {
    const std::unique_ptr<z_stream, decltype(&deflateEnd)> ending(&stream, deflateEnd);
    space.resize(deflateBound(&stream, bytes.size()));
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = bytes.size();
    stream.next_out = reinterpret_cast<Bytef*>(space.data());
    stream.avail_out = space.size();
    code = deflate(&stream, Z_FINISH);
  }
  if (code != Z_STREAM_END) throw Error(feed::kUndeliverable, "gzip failed: {}", zError(code));
  return {space.data(), stream.total_out};
}

std::string_view zstd(std::string_view bytes, std::string& space) {
  space.resize(ZSTD_compressBound(bytes.size()));
  const std::size_t size =
      ZSTD_compress(space.data(), space.size(), bytes.data(), bytes.size(), ZSTD_CLEVEL_DEFAULT);
  if (ZSTD_isError(size)) {
    throw Error(feed::kUndeliverable, "zstd failed: {}", ZSTD_getErrorName(size));
  }
  return {space.data(), size};
}

}  // namespace

std::string_view extension_of(Compression compression) {
  if (compression == Compression::none) return "";
  return compression == Compression::gzip ? ".gz" : ".zst";
}

std::string_view compress(Compression compression, std::string_view bytes, std::string& space) {
  if (compression == Compression::none) return bytes;
  return compression == Compression::gzip ? gzip(bytes, space) : zstd(bytes, space);
}

}  // namespace cleave::archive
