// SPDX-License-Identifier: MIT
#include "hetsched-ctl/doctor/pam_environment.hpp"

#include "base/fd.hpp"
#include "control/errors.hpp"
#include "control/format.hpp"
#include "hetsched-ctl/enable/pam.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstring>

namespace hetsched::ctl {
namespace {

/// libpam is opened at run time, since a machine need not have it.
template <typename Function> Function *pam_function(const char *name) {
    void *library = dlopen("libpam.so.0", RTLD_NOW | RTLD_LOCAL);
    void *function = library != nullptr ? dlsym(library, name) : nullptr;
    if (function == nullptr) {
        fail("this needs libpam 1.4 or later");
    }
    return reinterpret_cast<Function *>(function);
}

/// As struct pam_conv. pam_env asks nothing.
struct Conversation {
    int (*converse)(int, const void **, void **, void *) = [](int, const void **, void **, void *) {
        return 19; // PAM_CONV_ERR
    };
    void *data = nullptr;
};

} // namespace

std::vector<std::string> pam_environment(const std::string &service) {
    std::string rules;
    for (const PamRule &rule : read_pam_stack(Root("/"), service, true)) {
        if (rule.sets_environment()) {
            rules += fmt::format("session optional {} {}\n", rule.module,
                                 fmt::join(rule.arguments, " "));
        }
    }
    if (rules.empty()) {
        return {};
    }
    // The service is named for the descriptor, in the folder of descriptors.
    const Fd file(memfd_create("hetsched-pam", MFD_CLOEXEC));
    if (!file || write(file.get(), rules.data(), rules.size()) < 0) {
        fail("cannot make a file in memory: {}", std::strerror(errno));
    }
    const Conversation conversation;
    void *handle = nullptr;
    if (pam_function<int(const char *, const char *, const Conversation *, const char *, void **)>(
            "pam_start_confdir")(std::to_string(file.get()).c_str(), user_name(getuid()).c_str(),
                                 &conversation, "/proc/self/fd", &handle) != 0) {
        fail("libpam does not start");
    }
    pam_function<int(void *, int)>("pam_open_session")(handle, 0);
    std::vector<std::string> variables;
    char **list = pam_function<char **(void *)>("pam_getenvlist")(handle);
    for (char **item = list; item != nullptr && *item != nullptr; ++item) {
        variables.emplace_back(*item);
        free(*item);
    }
    free(static_cast<void *>(list));
    pam_function<int(void *, int)>("pam_end")(handle, 0);
    return variables;
}

} // namespace hetsched::ctl
