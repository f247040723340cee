// SPDX-License-Identifier: MIT
// The core enumerates words by itself, and maps each digit to a character through a table of 256.
// With a larger alphabet, one run varies only the last digit. The table then holds a slice of the
// alphabet for that digit, followed by each of the word's other characters.
#include "md5_fpga.hpp"

namespace examples::md5 {
namespace {

enum Register : std::uint32_t {
    hash_register = 0x020,
    last_place_register = 0x030,
    last_digit_register = 0x034,
    digit_registers = 0x100,
    table_registers = 0x400,
};

constexpr std::uint32_t table_size = 256;
constexpr std::uint32_t slice_size = 200; // leaves room for a word of 55

} // namespace

hetsched::fpga::Image fpga_image() {
    return {.name = "md5", .signature = {{ScanCore::id, 0x4d443531}}}; // "MD51"
}

OnFpga::OnFpga(hetsched::fpga::Device &device, const Space &space)
    : device_(device), space_(space), length_(space.prefix_length + space.suffix_length) {
    for (std::uint32_t i = 0; i < space.hash.size(); ++i) {
        device.write(hash_register + 4 * i, space.hash[i]);
    }
    const auto size = std::min<std::uint32_t>(space.alphabet.size(), table_size);
    device.write(last_place_register, length_ - 1);
    device.write(last_digit_register, size - 1);
    for (std::uint32_t i = 0; i < size; ++i) {
        device.write(table_registers + 4 * i, space.alphabet[i].bytes);
    }
}

FpgaTurn begin_turn(hetsched::fpga::Device &device, const Space &space) {
    return {{device, space}, {device, table_registers + 4 * table_size}};
}

/// Makes `word` the core's first, and returns how many of the `wanted` one run can cover.
std::uint64_t OnFpga::seek(std::uint64_t word, std::uint64_t wanted) {
    const auto &alphabet = space_.alphabet;
    const bool fits = alphabet.size() <= table_size;
    std::uint64_t covered = std::min<std::uint64_t>(wanted, UINT32_MAX);
    for (std::uint32_t place = length_; place-- > 0; word /= alphabet.size()) {
        std::uint32_t digit = word % alphabet.size();
        if (!fits && place == length_ - 1) {
            covered = std::min<std::uint64_t>({covered, slice_size, alphabet.size() - digit});
            for (std::uint32_t i = 0; i < covered; ++i) {
                device_.write(table_registers + 4 * i, alphabet[digit + i].bytes);
            }
            digit = 0;
        } else if (!fits) {
            device_.write(table_registers + 4 * (slice_size + place), alphabet[digit].bytes);
            digit = slice_size + place;
        }
        device_.write(digit_registers + 4 * place, digit);
    }
    return covered;
}

std::uint32_t OnFpga::scan(std::uint64_t first, std::uint32_t count) {
    if (length_ == 0) {
        return 0; // the core cannot spell the empty word, which is the only one
    }
    const std::uint64_t words = std::uint64_t{count} * space_.columns;
    std::uint64_t passed = 0;
    for (bool hit = false; passed < words && !hit;) {
        const std::uint64_t run = seek(first * space_.columns + passed, words - passed);
        const std::uint32_t clear = ScanCore(device_).run(run);
        passed += clear;
        hit = clear < run;
    }
    return passed / space_.columns;
}

} // namespace examples::md5
