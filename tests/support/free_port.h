#pragma once

namespace cleave::test {

// A loopback port that is free, and that no other test in the sandbox is given.
int free_port();

}  // namespace cleave::test
