// SPDX-License-Identifier: MIT
// A name service, for LD_PRELOAD. It waits until the file USAGE_NAME has a name, and gives that for
// any uid.
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

extern "C" [[gnu::visibility("default")]] int getpwuid_r(uid_t uid, passwd *entry, char *buffer,
                                                         size_t size, passwd **found) {
    std::string name;
    while (!(std::ifstream(std::getenv("USAGE_NAME")) >> name)) {
        usleep(10000);
    }
    buffer[name.copy(buffer, size - 1)] = '\0';
    *entry = {};
    entry->pw_name = buffer;
    entry->pw_uid = uid;
    *found = entry;
    return 0;
}
