/* ESPHome's API listens on every address. Linked with --wrap=bind, it listens on loopback alone. */
#pragma once

#include <netinet/in.h>

extern "C" int __real_bind(int socket, const sockaddr *address, socklen_t size);

extern "C" int __wrap_bind(int socket, const sockaddr *address, socklen_t size)
{
    if (address->sa_family != AF_INET) return -1;
    sockaddr_in local = *(const sockaddr_in *)address;
    local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return __real_bind(socket, (const sockaddr *)&local, size);
}
