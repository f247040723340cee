// SPDX-License-Identifier: MIT
// The folder that containers mount to reach `serve`: SOCKET.d, with a hard link to the socket.
//
// A mount of the socket itself would end with the host, and the folder in which the socket lies may
// hold anything. The folder is never removed, since running containers would lose it for good.
#pragma once

#include <string>

namespace hetsched::ctl {

/// Makes the folder if need be, links the socket if there is one, and returns the folder's path.
/// Throws if containers could not reach the host through it.
std::string make_socket_folder(const std::string &socket);

/// For a host that has begun to listen. A socket other than the system's is linked only if its
/// folder has been made before. Throws as above.
void renew_socket_folder(const std::string &socket);

} // namespace hetsched::ctl
