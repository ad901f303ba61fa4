#pragma once

namespace cleave::extension {

// Makes the rest of this session cleave's own: its writes are hidden from decoders, and none of the
// site's timeouts and defaults applies to it.
void configure_internal_session();

}  // namespace cleave::extension
