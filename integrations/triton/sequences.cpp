#include "sequences.h"

#include <algorithm>

namespace ingot::triton {

Context& Sequences::context_for(const Request::SequenceStep& step) {
  if (step.is_first) {
    end(step.id);
    drop_abandoned();
    live_.emplace(step.id, Sequence{engine_.create_context(model_.threads())});
  }
  const auto found = live_.find(step.id);
  if (found == live_.end()) fail(Code::bad_argument, "the sequence {} has no state; start it again", step.id);
  found->second.last_used = Clock::now();
  return found->second.context;
}

// The server does not say when it gives up a sequence. It must have done so if there are more than it has
// slots for, and an idle one may otherwise still have a request in the queue.
void Sequences::drop_abandoned() {
  while (!live_.empty() && live_.size() >= model_.sequence_slots()) {
    const auto oldest =
        std::ranges::min_element(live_, {}, [](const auto& entry) { return entry.second.last_used; });
    if (Clock::now() - oldest->second.last_used < model_.longest_idle()) return;
    live_.erase(oldest);
  }
}

}  // namespace ingot::triton
