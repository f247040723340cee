// SPDX-License-Identifier: MIT
// The Verilog, under Verilator, against plain arithmetic.
#include "examples/factor_fpga.hpp"
#include "examples/md5_fpga.hpp"
#include "fpga/fixture.hpp"

#include <utf8proc.h>

#include <numeric>
#include <random>

namespace hetsched::test {
namespace {

using namespace std::chrono_literals;
using examples::ScanCore;
namespace md5 = examples::md5;
namespace wheel = examples::wheel;
using Cores = WithSimulator;

std::string utf8(std::uint32_t code) {
    utf8proc_uint8_t bytes[4];
    return {bytes, bytes + utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes)};
}

/// Plants a word, and starts the core a little before it.
void find_a_word(fpga::Device &device, std::mt19937_64 &random, unsigned size, unsigned widest) {
    constexpr std::uint32_t first_of_width[] = {0x20, 0x100, 0x1000, 0x10000};
    std::vector<std::string> characters;
    examples::Md5Search search{.hash = {}, .alphabet = {}};
    for (unsigned i = 0; i < size; ++i) {
        const auto width = i < 90 ? random() % widest : widest - 1;
        search.alphabet += characters.emplace_back(utf8(first_of_width[width] + i));
    }
    unsigned longest = 0;
    for (std::uint64_t words = 1;
         longest < 55 / widest && !__builtin_mul_overflow(words, size, &words);) {
        ++longest;
    }
    search.length = random() % 2 == 0 ? longest : 1 + random() % longest;

    // Zeros at the end make the core carry a long way, just before the word.
    const auto zeros_from = random() % (2ULL * search.length);
    std::string word;
    std::uint64_t index = 0;
    for (unsigned place = 0; place < search.length; ++place) {
        const auto digit = place < zeros_from ? random() % size : 0;
        word += characters[digit];
        index = index * size + digit;
    }
    search.hash = examples::md5_of(word);

    const md5::Space space(search);
    const std::uint64_t row = index / space.columns;
    const auto before = std::min<std::uint64_t>(row, 1 + random() % (1 + 2000 / space.columns));
    md5::OnFpga core(device, space);
    SCOPED_TRACE(word + " among " + std::to_string(size));
    ASSERT_EQ(core.scan(row - before, before + 1), before);
    ASSERT_EQ(device.read(ScanCore::hit), 1);
    if (size <= 256) {
        ASSERT_EQ(device.read(ScanCore::passed), index - (row - before) * space.columns);
    }
    ASSERT_EQ(core.scan(row - before, before), before);
}

TEST_F(Cores, Md5FindsWordsOfEveryLengthAndWidth) {
    run_one_step(md5::fpga_image(), [](fpga::Device &device) {
        std::mt19937_64 random(1);
        for (unsigned round = 0; round < 96 && !HasFatalFailure(); ++round) {
            constexpr unsigned sizes[] = {1, 2, 2, 3, 26, 33};
            find_a_word(device, random, sizes[round / 4 % 6], 1 + round % 4);
        }
    });
}

TEST_F(Cores, Md5TakesAlphabetsBeyondItsTable) {
    run_one_step(md5::fpga_image(), [](fpga::Device &device) {
        std::mt19937_64 random(2);
        for (const unsigned size : {255, 256, 256, 257, 257, 400, 401, 1000, 17000}) {
            find_a_word(device, random, size, 3 + size % 2);
        }
    });
}

TEST_F(Cores, Md5ComparesTheWholeHash) {
    run_one_step(md5::fpga_image(), [](fpga::Device &device) {
        for (const unsigned digit : {0, 8, 16, 31}) {
            examples::Md5Search search{.hash = examples::md5_of("ab"), .length = 2};
            search.hash[digit] = search.hash[digit] == '0' ? '1' : '0';
            const md5::Space space(search);
            EXPECT_EQ(md5::OnFpga(device, space).scan(0, 1), 1);
        }
    });
}

std::uint32_t turns_before_a_divisor(std::uint64_t number, std::uint64_t first,
                                     std::uint32_t count) {
    const std::uint64_t end = std::min<std::uint64_t>(210 * (first + count), 1ULL << 32);
    for (std::uint64_t divisor = 210 * first; divisor < end; ++divisor) {
        if (divisor != 0 && number % divisor == 0 && std::gcd(divisor, 210) == 1) {
            return divisor / 210 - first;
        }
    }
    return count;
}

TEST_F(Cores, FactorAgreesWithDivisionOnMultiplesAndNearMisses) {
    run_one_step(wheel::fpga_image(), [](fpga::Device &device) {
        std::mt19937_64 random(3);
        unsigned hits = 0;
        for (unsigned round = 0; round < 4000; ++round) {
            const std::uint64_t divisor = random() >> (32 + random() % 2 * (random() % 28)) | 1;
            const std::uint64_t multiple = (random() >> random() % 2 * (random() % 64)) / divisor;
            const std::uint64_t misses[] = {0, 0, 1, ~0ULL, 1ULL << 32, -divisor << 32};
            const std::uint64_t number = multiple * divisor + misses[round % 6];
            const std::uint64_t first = divisor / 210 - std::min(divisor / 210, random() % 4);
            const auto expected = turns_before_a_divisor(number, first, 4);
            ASSERT_EQ(wheel::scan_on_fpga(device, number, first, 4), expected)
                << number << " from turn " << first;
            hits += expected < 4 ? 1 : 0;
        }
        EXPECT_GT(hits, 500);
        EXPECT_LT(hits, 3500);
    });
}

TEST_F(Cores, FactorStopsAtTheLargestSquareRoot) {
    run_one_step(wheel::fpga_image(), [](fpga::Device &device) {
        constexpr std::uint64_t prime = 4294967291;
        EXPECT_EQ(wheel::scan_on_fpga(device, prime * prime, prime / 210 - 2, 5), 2);
        // 2^32 + 1 and 2^32 + 3 must not be taken for 1 and 3.
        EXPECT_EQ(wheel::scan_on_fpga(device, 9, prime / 210, 2), 2);
    });
}

void start_endless_run(fpga::Device &device, std::uint32_t run_number) {
    wheel::scan_on_fpga(device, 1, 1, 0);
    device.write(ScanCore::count, UINT32_MAX);
    device.write(ScanCore::start, run_number);
    EXPECT_FALSE(device.wait(ScanCore::done, run_number, 2ms));
}

TEST_F(Cores, ARunStopsAtACheckpointForItsOwnTicketOnly) {
    run_one_step(wheel::fpga_image(), [](fpga::Device &device) {
        start_endless_run(device, 77);
        device.write(ScanCore::stop, 76);
        EXPECT_FALSE(device.wait(ScanCore::done, 77, 2ms));
        device.write(ScanCore::stop, 77);
        ASSERT_TRUE(device.wait(ScanCore::done, 77, support::default_timeout));
        const auto passed = device.read(ScanCore::passed);
        EXPECT_GT(passed, 0);
        EXPECT_EQ(device.read(ScanCore::hit), 0);
        EXPECT_FALSE(device.wait(ScanCore::passed, passed + 1, 2ms));
    });
}

TEST_F(Cores, ARunThatAKilledTaskLeftGoingDoesNotDisturbTheNext) {
    run_one_step(wheel::fpga_image(), [](fpga::Device &device) {
        start_endless_run(device, 77);
        EXPECT_EQ(wheel::scan_on_fpga(device, 10007ULL * 10009, 1, 100), 10007 / 210 - 1);
    });
    run_one_step(md5::fpga_image(), [](fpga::Device &device) {
        const md5::Space old({.hash = examples::md5_of("?"), .length = 9});
        md5::OnFpga(device, old).scan(0, 1);
        device.write(ScanCore::count, UINT32_MAX);
        device.write(ScanCore::start, 77);
        const md5::Space next({.hash = examples::md5_of("dog"), .length = 3});
        EXPECT_EQ(md5::OnFpga(device, next).scan(0, next.rows), 3);
    });
}

} // namespace
} // namespace hetsched::test
