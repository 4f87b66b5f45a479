// The values of flags. What cannot be read fails with Code::bad_argument.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ingot/error.h"
#include "ingot/options.h"

namespace ingot::cli {

double parse_number(const std::string& text);
// "0.485,0.456,0.406"
std::vector<double> parse_numbers(const std::string& text);
// "1x3x224x224", also with X or spaces.
Shape parse_shape(const std::string& text);
// NAME=SHAPE or NAME=MIN,OPT,MAX. A name that is given again begins another profile.
std::vector<Profile> parse_profiles(const std::vector<std::string>& flags);
// The error's message. Only the model shows that x=3,32,32 was meant as a shape, and then this says so.
std::string with_hint_at_commas(const Error& error, const std::vector<Profile>& profiles);
// [NAME=]VALUE, where the name may hold any character.
std::map<std::string, std::string> parse_pairs(const std::vector<std::string>& flags);
// KEY=VALUE, where the value may.
std::map<std::string, std::string> parse_metadata(const std::vector<std::string>& flags);

}  // namespace ingot::cli
