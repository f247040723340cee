// SPDX-License-Identifier: MIT
// A name service, for LD_PRELOAD. It waits until the file USAGE_NAME has a name, and gives that for
// any uid.
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

extern "C" [[gnu::visibility("default")]] int getpwuid_r(uid_t uid, passwd *resultbuf, char *buffer,
                                                         size_t buflen, passwd **result) {
    std::string name;
    while (!(std::ifstream(std::getenv("USAGE_NAME")) >> name)) {
        usleep(10000);
    }
    buffer[name.copy(buffer, buflen - 1)] = '\0';
    *resultbuf = {};
    resultbuf->pw_name = buffer;
    resultbuf->pw_uid = uid;
    *result = resultbuf;
    return 0;
}
