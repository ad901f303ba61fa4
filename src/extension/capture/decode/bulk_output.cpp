#include "extension/capture/decode/bulk_output.h"

#include "extension/pg/client.h"

extern "C" {
#include "replication/walsender.h"
}

namespace cleave::extension {
namespace {

constexpr int kBulkBytes = 64 << 10;

LogicalOutputPluginWriterWrite send_now = nullptr;
int collected = 0;

// The time of sending stays zero in the messages that wait.
void collect(LogicalDecodingContext* context, XLogRecPtr position, TransactionId transaction,
             bool last) {
  collected += context->out->len;
  if (collected < kBulkBytes)
    return pq_putmessage_noblock('d', context->out->data, context->out->len);
  collected = 0;
  send_now(context, position, transaction, last);
}

}  // namespace

void send_in_bulk(LogicalDecodingContext* context) {
  // Only START_REPLICATION reports progress; a SQL function in a WAL sender does not.
  if (am_walsender && context->update_progress != nullptr)
    send_now = std::exchange(context->write, collect);
}

}  // namespace cleave::extension
