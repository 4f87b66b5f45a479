// trtexec's command line.
#pragma once

#include <string>
#include <vector>

namespace ingot::trtexec {

// `name` is how the program was called. Gives the exit status.
int run(const std::string& name, const std::vector<std::string>& arguments);

}  // namespace ingot::trtexec
