/* The card is the folder `card`. */
#pragma once
#include <stdio.h>

#include <string>

struct File {
    FILE *own = NULL;
    explicit operator bool() const { return own; }
    size_t read(uint8_t *bytes, size_t count) { return fread(bytes, 1, count, own); }
    void close() { fclose(own); }
    size_t size()
    {
        fseek(own, 0, SEEK_END);
        const long bytes = ftell(own);
        return rewind(own), bytes;
    }
};

static struct {
    bool begin() { return true; }
    File open(const std::string &path) { return File{fopen(("card" + path).c_str(), "rb")}; }
    bool rename(const std::string &from, const std::string &to)
    {
        return !::rename(("card" + from).c_str(), ("card" + to).c_str());
    }
} SD;
