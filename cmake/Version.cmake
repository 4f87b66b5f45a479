# Sets INGOT_VERSION from the header that holds it.
set(header ${CMAKE_CURRENT_LIST_DIR}/../include/ingot/version.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(STRINGS ${header} parts REGEX "^#define INGOT_VERSION_")
list(TRANSFORM parts REPLACE "^.* " "")
list(JOIN parts . INGOT_VERSION)
