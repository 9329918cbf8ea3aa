/* A web page with the camera's picture and its faces. */
#ifndef LIVE_PAGE_H
#define LIVE_PAGE_H

#include "face_report.h"

/* Whether a key is too long to guess, and can stand in a URL as it is. */
int live_page_accepts(const char *key);

/* Serves /KEY, /KEY/ and /KEY/frame, for a key that it accepts. Every other path gets a 404. */
void live_page_start(const char *key);

/* Keeps a copy of the frame for all viewers. It never waits for the network. */
void live_page_offer(const face_report *report, const uint8_t *rgb565, size_t bytes);

#endif
