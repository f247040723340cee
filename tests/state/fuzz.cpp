// SPDX-License-Identifier: MIT
// libFuzzer on the reader of state files. Each input is tried as it is, and again with a trailer
// that makes it pass the checksum. Whatever is accepted must be written back byte for byte.
#include "base/fd.hpp"
#include "runtime/state/format.hpp"
#include "runtime/state/stream.hpp"

#include <endian.h>

#include <cstdlib>
#include <istream>
#include <iterator>

// The fuzzer links the reader alone.
hetsched::Error::Error(Errc code, const std::string &message)
    : runtime_error(message), code_(code) {}
hetsched::Error::~Error() = default;

namespace {

using namespace hetsched;

void require(bool condition) {
    if (!condition) {
        std::abort();
    }
}

void write_raw(const void *object, std::ostream &to) {
    const auto &bytes = *static_cast<const std::string *>(object);
    to.rdbuf()->sputn(bytes.data(), std::ssize(bytes));
}

void read_raw(void *object, std::istream &from) {
    static_cast<std::string *>(object)->assign(std::istreambuf_iterator<char>(from), {});
}

void append(std::string &file, std::uint64_t number) {
    number = htole64(number);
    file.append(reinterpret_cast<const char *>(&number), sizeof number);
}

void try_file(const std::string &file) {
    const detail::StateTag tag{"walk", "64 cells"};
    const Fd input(memfd_create("input", 0));
    require(write(input.get(), file.data(), file.size()) == std::ssize(file));

    std::string payload = "untouched";
    const untyped::State state{&payload, write_raw, read_raw};
    Progress progress{};
    try {
        progress = detail::decode_state(input.get(), tag, state);
    } catch (const Error &error) {
        require(error.code() == Errc::state_file && payload == "untouched");
        return;
    }
    const Fd output(memfd_create("output", 0));
    detail::encode_state(output.get(), tag, state, progress);
    std::string again(file.size() + 1, '\0');
    again.resize(pread(output.get(), again.data(), again.size(), 0));
    require(again == file);
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const char *data, std::size_t size) {
    std::string file(data, size);
    try_file(file);
    append(file, size + 16);
    detail::Checksum checksum;
    checksum.add(file.data(), file.size());
    append(file, checksum.value());
    try_file(file);
    return 0;
}
