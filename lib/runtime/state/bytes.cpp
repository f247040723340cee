// SPDX-License-Identifier: MIT
#include "runtime/state/bytes.hpp"

#include <istream>
#include <ostream>

namespace hetsched::detail {
namespace {

constexpr const char *check_serialize = "; check the state's serialize function";

class StringWriter final : public std::streambuf {
  public:
    StringWriter(std::string &bytes, std::size_t most) : bytes_(bytes), most_(most) {}

    [[nodiscard]] bool overflowed() const { return overflowed_; }

  private:
    std::streamsize xsputn(const char *from, std::streamsize count) override {
        const std::size_t needed = bytes_.size() + count;
        overflowed_ = overflowed_ || needed > most_;
        if (overflowed_) {
            return 0; // cereal throws, and so spares the rest of the state
        }
        // Small fields follow a large buffer, and must not make the string double.
        if (needed > bytes_.capacity()) {
            bytes_.reserve(needed + 4096);
        }
        bytes_.append(from, count);
        return count;
    }

    std::string &bytes_;
    std::size_t most_;
    bool overflowed_ = false;
};

struct StringReader final : std::streambuf {
    explicit StringReader(std::string &bytes) {
        setg(bytes.data(), bytes.data(), bytes.data() + bytes.size());
    }
};

template <typename Call> void run_serializer(Call call) {
    try {
        call();
    } catch (const Error &) {
        throw;
    } catch (const std::runtime_error &error) {
        throw Error(Errc::state,
                    std::string("cannot move the state: ") + error.what() + check_serialize);
    }
}

} // namespace

void write_state(const untyped::State &state, std::streambuf &to) {
    std::ostream stream(&to);
    run_serializer([&] { state.write(state.object, stream); });
}

void read_state(const untyped::State &state, std::streambuf &from) {
    std::istream stream(&from);
    run_serializer([&] { state.read(state.object, stream); });
    if (from.sgetc() != std::streambuf::traits_type::eof()) {
        throw Error(Errc::state,
                    std::string("the state wrote more than it read back") + check_serialize);
    }
}

bool Snapshot::take(const untyped::State &state, std::size_t most_bytes) {
    bytes_.clear();
    StringWriter writer(bytes_, most_bytes);
    try {
        write_state(state, writer);
    } catch (const Error &) {
        if (!writer.overflowed()) {
            throw;
        }
    }
    if (writer.overflowed()) {
        drop();
    }
    return !writer.overflowed();
}

void Snapshot::restore(const untyped::State &state) {
    StringReader reader(bytes_);
    read_state(state, reader);
}

} // namespace hetsched::detail
