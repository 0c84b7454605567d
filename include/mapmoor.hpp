// C++17 owners for mapmoor's handles. They need neither exceptions nor RTTI.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_HPP
#define MAPMOOR_HPP

#include "mapmoor/base.hpp"
#include "mapmoor/hugepage.hpp"
#include "mapmoor/loader.hpp"

#endif  // MAPMOOR_HPP
