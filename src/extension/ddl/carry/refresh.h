#pragma once

// Brings workers up to date where no statement names the object that is out of date.

namespace cleave::extension {

// After a change to something that workers had no need to be given, such as a stock dictionary.
void provide_new_needs();
// Compares all that workers were given with the originals, and mends it.
void refresh_copies();

}  // namespace cleave::extension
