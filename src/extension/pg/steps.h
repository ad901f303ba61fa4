#pragma once

// What a feature's steps are given. src/extension/hooks installs each of the server's hooks once,
// and lists the steps in their order.
//
// A step for a utility statement or a transaction's event is C++, and may throw. The others run for
// every query, and are server code: they enter C++ through pg_entry once they have work to do.

#include <span>

#include "extension/pg/guard.h"

extern "C" {
#include "catalog/objectaccess.h"
}

struct ModifyTableState;
struct ParamListInfoData;
struct PlannedStmt;
struct PlannerInfo;
struct Query;
struct QueryDesc;
struct RangeTblEntry;
struct RelOptInfo;

namespace cleave::extension {

struct Statement;

// A query on its way to the planner.
struct Planning {
  using Step = PlannedStmt* (*)(Planning);

  Query* query;
  const char* text;
  int options;
  ParamListInfoData* parameters;
  std::span<const Step> later_steps;

  PlannedStmt* run() const {
    return later_steps.front()({query, text, options, parameters, later_steps.subspan(1)});
  }
};

// A relation whose paths the planner has just listed.
struct Paths {
  PlannerInfo* root;
  RelOptInfo* relation;
  RangeTblEntry* entry;
};

// What the server is doing to an object, with the statement's locks held.
struct ObjectEvent {
  ObjectAccessType type;
  Oid catalog;
  Oid id;
  int column;
  const void* argument;
};

// The later steps of a query's execution. It owns nothing, so a server error may jump over it.
class Proceed {
 public:
  template <class Function>
  Proceed(const Function& function)  // NOLINT(google-explicit-constructor)
      : closure_(&function),
        call_([](const void* closure) { (*static_cast<const Function*>(closure))(); }) {}

  void operator()() const { call_(closure_); }

 private:
  const void* closure_;
  void (*call_)(const void*);
};

}  // namespace cleave::extension
