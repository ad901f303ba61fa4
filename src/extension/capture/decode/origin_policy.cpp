#include "extension/capture/decode/origin_policy.h"

#include <array>
#include <utility>

#include "extension/catalog/scan.h"

extern "C" {
#include "replication/slot.h"
#include "utils/guc.h"
}

namespace cleave::extension {
namespace {

constexpr const char* kSetting = "cleave.cdc_drop_origins";

bool drops_only_own() {
  const char* value = pg_call(GetConfigOption, kSetting, /*missing_ok=*/true, false);
  return value != nullptr && pg_strcasecmp(value, "own") == 0;
}

}  // namespace

void define_origin_setting() {
  static constexpr std::array<config_enum_entry, 3> kChoices{
      {{"all", 0, false}, {"own", 1, false}, {nullptr, 0, false}}};
  static int choice = 0;
  pg_call(
      DefineCustomEnumVariable, kSetting,
      "Which changes with a replication origin are left out of change streams.",
      "\"all\" also leaves out rows that were replicated into this database; \"own\" leaves out "
      "only the rows that cleave copies.",
      &choice, 0, kChoices.data(), PGC_USERSET, 0, nullptr, nullptr, nullptr);
}

bool OriginPolicy::drops_replicated(const ReorderBufferTXN* transaction) {
  // Decided once, so that reloading the configuration does not cut a transaction in two.
  const TransactionId top = transaction->toptxn ? transaction->toptxn->xid : transaction->xid;
  if (top != decided_for_) {
    drops_ = extension_installed() && !drops_only_own();
    decided_for_ = top;
  }
  if (drops_ && !std::exchange(logged_, true)) {
    report(
        LOG,
        fmt::format("slot \"{}\" leaves out changes that have a replication origin",
                    NameStr(MyReplicationSlot->data.name)),
        "Rows that are replicated into this database do not reach the slot's client.",
        fmt::format("Set {} to \"own\" to leave out only the rows that cleave copies.", kSetting));
  }
  return drops_;
}

}  // namespace cleave::extension
