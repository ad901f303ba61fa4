#include "tools/format/bytes.h"

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>

#include <algorithm>

namespace cleave::format {
namespace {

const unsigned char* raw(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* raw(std::string& text, std::size_t from) {
  return reinterpret_cast<unsigned char*>(text.data() + from);
}

}  // namespace

// OpenSSL ends what it writes with a zero byte, which falls on the string's own.
void append_base64(std::string& out, std::string_view bytes) {
  const std::size_t start = out.size();
  out.resize(start + (bytes.size() + 2) / 3 * 4);
  EVP_EncodeBlock(raw(out, start), raw(bytes), static_cast<int>(bytes.size()));
}

void append_hex(std::string& out, std::string_view bytes) {
  const std::size_t start = out.size();
  out.resize(start + 2 * bytes.size());
  OPENSSL_buf2hexstr_ex(out.data() + start, 2 * bytes.size() + 1, nullptr, raw(bytes), bytes.size(),
                        '\0');
  for (std::size_t at = start; at < out.size(); ++at) out[at] |= 'a' - 'A';
}

bool read_base64(std::string_view text, std::string& bytes) {
  const std::size_t padding = text.size() - std::min(text.find('='), text.size());
  if (text.size() % 4 != 0 || padding > 2 || (padding > 0 && !text.ends_with('='))) return false;
  std::string standard(text);
  for (char& digit : standard) digit = digit == '-' ? '+' : digit == '_' ? '/' : digit;
  bytes.resize(text.size() / 4 * 3);
  if (EVP_DecodeBlock(raw(bytes, 0), raw(standard, 0), static_cast<int>(text.size())) !=
      std::ssize(bytes)) {
    return false;
  }
  bytes.resize(bytes.size() - padding);
  return true;
}

bool read_hex(std::string_view text, std::string& bytes) {
  bytes.resize(text.size() / 2);
  std::size_t size = 0;
  const std::string terminated(text);
  if (OPENSSL_hexstr2buf_ex(raw(bytes, 0), bytes.size(), &size, terminated.c_str(), '\0') == 1) {
    return 2 * size == text.size();
  }
  // Or the thread's next TLS call would take the error for its own.
  ERR_clear_error();
  return false;
}

}  // namespace cleave::format
