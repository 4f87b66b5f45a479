// The one EXIF tag that changes what a picture shows.
#pragma once

#include <string_view>

namespace ingot::cli {

// Of a JPEG or a PNG, from 1 to 8. Without the tag, or with a damaged one, it is 1: the rows as stored.
int exif_orientation(std::string_view bytes);

}  // namespace ingot::cli
