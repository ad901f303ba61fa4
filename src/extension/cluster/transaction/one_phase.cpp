#include "extension/cluster/transaction/one_phase.h"

#include "extension/cluster/transaction/sequences.h"
#include "extension/cluster/transaction/standbys.h"
#include "extension/cluster/transaction/ticket.h"
#include "extension/pg/interrupts.h"

extern "C" {
#include "access/xact.h"
#include "storage/latch.h"
#include "utils/builtins.h"
}

namespace cleave::extension {
namespace {

constexpr SqlState kOutcomeUnknown{"08007"};

constexpr Milliseconds kInquiryTime{1500};
constexpr Milliseconds kPoll{2};
constexpr Milliseconds kRedial{100};

enum class Outcome : std::uint8_t { unknown, committed, aborted };

// From when the request is sent until the transaction ends, or the worker has rolled back.
struct Commitment {
  Link* link;
  bool exits_on_error;
  bool is_committed = false;
  bool defers_termination = false;
};

std::optional<Commitment> commitment;

Outcome outcome_in(const Reply& reply) {
  if (reply.has_succeeded()) return Outcome::committed;
  return reply.is_refused() ? Outcome::aborted : Outcome::unknown;
}

// Asks a worker over a new connection, and never waits.
class Inquiry {
 public:
  explicit Inquiry(const Link& link)
      : address_(address_of(link.node())),
        question_(revocation_of(link.ticket(), GetTopFullTransactionIdIfAny().value)) {
    address_["application_name"] = "cleave inquiry";
  }

  bool has_failed() const { return next_attempt_ != Deadline{}; }
  // To the request that has committed, if the worker has kept it.
  const std::optional<std::string>& answer() const { return answer_; }

  Outcome advance() {
    try {
      if (!connection_ && Clock::now() >= next_attempt_) {
        connection_.emplace(address_, pq::plain_waiter(), pq::Connection::Unfinished{});
      }
      if (!connection_ || !connection_->established()) return Outcome::unknown;
      if (!connection_->busy()) connection_->send(question_);
      if (!connection_->answered()) return Outcome::unknown;
      const Row told = connection_->finish().at(0);
      const auto status = told.get<std::string>(0);
      if (status == "aborted") return Outcome::aborted;
      if (status != "committed") return Outcome::unknown;
      if (const auto digits = told.maybe<std::string>(1)) {
        answer_.emplace(digits->size() / 2, '\0');
        pg_call(hex_decode, digits->data(), digits->size(), answer_->data());
      }
      return Outcome::committed;
    } catch (const Error&) {
      connection_.reset();
      next_attempt_ = after(kRedial);
    }
    return Outcome::unknown;
  }

 private:
  pq::Address address_;
  Sql question_;
  std::optional<pq::Connection> connection_;
  Deadline next_attempt_{};
  std::optional<std::string> answer_;
};

Outcome inquire(Link& link, const Reply& reply, Answer answer) {
  Inquiry inquiry(link);
  Outcome outcome = Outcome::unknown;
  bool cancelled = false;
  for (const Deadline deadline = after(kInquiryTime); Clock::now() < deadline;) {
    if (outcome == Outcome::unknown) outcome = inquiry.advance();
    if (outcome == Outcome::aborted) break;
    if (inquiry.answer()) reply.supply(*inquiry.answer());
    const bool awaits_answer = answer == Answer::needed && !inquiry.answer() && link.is_busy();
    if (outcome == Outcome::committed && !awaits_answer) break;
    // A worker with no connection to spare still takes a cancel. That comes second because it would
    // also end the worker's wait for its standbys.
    if (inquiry.has_failed() && link.is_busy() && !std::exchange(cancelled, true)) link.cancel();
    const Deadline next = after(kPoll);
    link.settle_quietly(next);
    if (outcome_in(reply) != Outcome::unknown) {
      outcome = outcome_in(reply);
      break;
    }
    pq::plain_waiter().sleep_until(next);
  }
  link.close();
  if (cancelled && outcome == Outcome::committed) {
    report(WARNING, fmt::format("{} has committed in spite of a cancel", link.node().title()),
           "It may not have waited for its synchronous standbys.");
  }
  return outcome;
}

Error last_words(const std::string& cause) {
  const std::string node = commitment->link->node().title();
  if (commitment->is_committed) {
    return Error(kOutcomeUnknown, "the transaction has committed on {}, but its result is lost",
                 node)
        .with_detail("{}", cause)
        .with_hint("Connect again, and do not repeat the transaction.");
  }
  return Error(kOutcomeUnknown, "cannot tell whether the transaction has committed on {}", node)
      .with_detail("{}", cause)
      .with_hint("Connect again, and look for the transaction's changes before you repeat it.");
}

}  // namespace

Reply commit_in_one_phase(Link& link, Answer answer, const std::function<Reply()>& send) {
  link.settle();
  secure_sequences();
  check_for_interrupts();
  // A link that is found lost before the request has certainly not committed.
  link.is_alive();
  Reply reply = send();

  std::optional<Error> trouble;
  {
    const HeldInterrupts held;
    commitment = Commitment{&link, std::exchange(ExitOnAnyError, true)};
    try {
      link.settle_until_interrupted();
    } catch (const Error& error) {
      trouble = error;
      link.settle_quietly(after(kGrace));
    }
    Outcome outcome = outcome_in(reply);
    if (outcome == Outcome::unknown) outcome = inquire(link, reply, answer);
    if (outcome != Outcome::aborted) {
      commitment->is_committed = outcome == Outcome::committed;
      if (!commitment->is_committed || (answer == Answer::needed && !reply.has_succeeded())) {
        end_session(last_words(trouble ? trouble->message() : "The worker's session has ended."));
      }
      // A later termination is not put off, or a client that reads no rows could hold it up.
      commitment->defers_termination = std::exchange(ProcDiePending, 0) != 0;
      QueryCancelHoldoffCount = 1;
      keep_promise_of_remote_apply();
      return reply;
    }
    end_one_phase();
  }
  check_for_interrupts();
  if (trouble) throw *std::move(trouble);
  reply.wait();
  throw Error(sqlstate::kInternal, "{} has both committed and not", link.node().title());
}

void end_one_phase() {
  if (!commitment) return;
  ExitOnAnyError = commitment->exits_on_error;
  if (commitment->is_committed) QueryCancelHoldoffCount = 0;
  if (commitment->defers_termination) {
    ProcDiePending = 1;
    InterruptPending = 1;
    SetLatch(MyLatch);
  }
  commitment.reset();
}

void amend_last_words(ErrorData* report) {
  if (!commitment || report->elevel != FATAL) return;
  // Before the transaction ends here, so that the worker does not commit after that.
  commitment->link->close();
  if (report->sqlerrcode == ERRCODE_TRANSACTION_RESOLUTION_UNKNOWN) return;
  pg_entry([&] {
    const Error words = last_words(report->message != nullptr ? report->message : "");
    report->sqlerrcode = ERRCODE_TRANSACTION_RESOLUTION_UNKNOWN;
    report->message = pg_call(pstrdup, words.what());
    report->detail = pg_call(pstrdup, words.detail().c_str());
    report->hint = pg_call(pstrdup, words.hint().c_str());
  });
}

}  // namespace cleave::extension
