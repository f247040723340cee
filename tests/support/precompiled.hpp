// SPDX-License-Identifier: MIT
// The headers that take most of the time of parsing a test.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <mutex>
#include <random>
#include <ranges>
#include <span>
#include <thread>
