#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/base/session.h"

namespace cleave::stream {

// Gives each table its topic, and sees that no two get the same by accident.
class Topics {
 public:
  struct Topic {
    std::string name;
    // The table, as SQL writes it. Empty if the user chose the topic, who may mean it to be shared.
    std::string owner;
  };

  // Each choice is SCHEMA.TABLE=TOPIC. Unless `exclusive`, the names are only labels.
  Topics(Session& source, std::string prefix, const std::vector<std::string>& choices,
         bool exclusive);

  Topic of(const QualifiedName& table);

 private:
  std::string prefix_;
  bool exclusive_;
  std::map<std::string, std::string> chosen_;
  // By the name with underscores for dots, since Kafka does not tell those apart.
  std::map<std::string, Topic> given_;
};

}  // namespace cleave::stream
