// SPDX-License-Identifier: MIT
// A name service, for LD_PRELOAD. A user or group exists if the folder START_UP_DOUBLE has a file
// of that name. The file has the id, or "hang" for as long as a look-up is to last.
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

namespace {

bool look_up(const char *name, unsigned &id) {
    for (;; usleep(10000)) {
        std::string word;
        if (!(std::ifstream(std::getenv("START_UP_DOUBLE") + ('/' + std::string(name))) >> word)) {
            return false;
        }
        if (word != "hang") {
            id = std::stoi(word);
            return true;
        }
    }
}

} // namespace

extern "C" {

[[gnu::visibility("default")]] passwd *getpwnam(const char *name) {
    static passwd user;
    return look_up(name, user.pw_uid) ? &user : nullptr;
}

[[gnu::visibility("default")]] group *getgrnam(const char *name) {
    static group entry;
    return look_up(name, entry.gr_gid) ? &entry : nullptr;
}
}
