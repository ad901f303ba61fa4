#pragma once

namespace cleave::extension {

// Keeps the directory of the CDC decoders first in dynamic_library_path, ahead of whatever value
// is set, now or later. A client that asks for "pgoutput" then gets the decoder of that name.
void put_decoders_on_library_path();

}  // namespace cleave::extension
