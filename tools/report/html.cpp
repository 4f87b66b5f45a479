#include "report/report.h"

namespace ingot::cli {
namespace {

// The files of page/, joined by the build.
constexpr std::string_view kPage =
#include "report/page.inc"
    ;

constexpr std::string_view kPlaceOfData = "REPORT_AS_JSON";

}  // namespace

// The model's names are in the page only as JSON, which its script turns into text nodes. JSON has a '<' only
// within a string, and without one nothing can end the element or begin a comment.
std::string to_html(const std::string& json) {
  const std::size_t place = kPage.find(kPlaceOfData);
  std::string page(kPage.substr(0, place));
  for (const char letter : json) page += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  return page.append(kPage.substr(place + kPlaceOfData.size()));
}

}  // namespace ingot::cli
