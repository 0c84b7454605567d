// C++17 owners for mapmoor's handles. They need neither exceptions nor RTTI.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_HPP
#define MAPMOOR_HPP

#include "mapmoor/arena.hpp"
#include "mapmoor/base.hpp"
#include "mapmoor/cache.hpp"
#include "mapmoor/hugepage.hpp"
#include "mapmoor/loader.hpp"
#include "mapmoor/options.hpp"
#include "mapmoor/queue.hpp"
#include "mapmoor/segment.hpp"
#include "mapmoor/sharedfp.hpp"
#include "mapmoor/shm.hpp"

#endif  // MAPMOOR_HPP
