# Sets `result` to the names of the functions that `header` declares.
function(mapmoor_functions result header)
  file(READ "${header}" text)
  string(REGEX REPLACE "//[^\n]*" "" text "${text}")
  string(REGEX MATCHALL "mapmoor_[a-z0-9_]+\\(" names "${text}")
  string(REPLACE "(" "" names "${names}")
  set(${result} ${names} PARENT_SCOPE)
endfunction()
