// The provider of one session.
#pragma once

#include "settings.h"

namespace ingot::ort {

class Provider : public OrtEp {
 public:
  Provider(const OrtSessionOptions* session, const OrtLogger* logger);

 private:
  void claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support);
  void compile(const OrtGraph** graphs, const OrtNode** nodes, std::size_t count,
               OrtNodeComputeInfo** results);

  const OrtLogger* logger_;
  Settings settings_;
  // From `claim` until `compile`: the part of each node, by key_of.
  std::map<std::string, std::pair<Partition, std::size_t>> claims_;
};

}  // namespace ingot::ort
