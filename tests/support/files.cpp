// SPDX-License-Identifier: MIT
#include "support/files.hpp"

#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace hetsched::support {

TempDir::TempDir() : owner_(getpid()) {
    constexpr std::size_t longest = sizeof(sockaddr_un::sun_path) - 24; // leaves room for a socket
    for (const char *base : {static_cast<const char *>(getenv("TMPDIR")), "/tmp", "/run"}) {
        if (base == nullptr || *base != '/') {
            continue;
        }
        path_ = std::string(base) + "/hetsched-XXXXXX";
        if (path_.size() <= longest && mkdtemp(path_.data()) != nullptr &&
            chmod(path_.c_str(), S_ISVTX | ACCESSPERMS) == 0) {
            return;
        }
    }
    throw std::system_error(errno, std::generic_category(),
                            "cannot make a temporary folder; set TMPDIR to a writable one");
}

TempDir::~TempDir() {
    if (getpid() == owner_) {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }
}

std::string TempDir::file(std::string_view name) const {
    return path_ + '/' + std::string(name);
}

std::string program(std::string_view name) {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "bin" /
           name;
}

std::string read_file(const std::string &path) {
    std::ostringstream contents;
    contents << std::ifstream(path).rdbuf();
    return contents.str();
}

void write_file(const std::string &path, std::string_view contents) {
    std::ofstream file(path);
    if (!(file << contents << std::flush)) {
        throw std::system_error(errno, std::generic_category(), "cannot write " + path);
    }
}

} // namespace hetsched::support
