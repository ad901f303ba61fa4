#include "extension/catalog/stub_scopes.h"

namespace cleave::extension {
namespace {

int empty_scopes = 0;
int left_out_scopes = 0;

}  // namespace

StubsLookEmpty::StubsLookEmpty() { ++empty_scopes; }
StubsLookEmpty::~StubsLookEmpty() { --empty_scopes; }
bool StubsLookEmpty::now() { return empty_scopes > 0; }

StubsAreLeftOut::StubsAreLeftOut() { ++left_out_scopes; }
StubsAreLeftOut::~StubsAreLeftOut() { --left_out_scopes; }
bool StubsAreLeftOut::now() { return left_out_scopes > 0; }

}  // namespace cleave::extension
