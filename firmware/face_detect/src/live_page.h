/* A web page with the camera's picture and its faces. */
#ifndef LIVE_PAGE_H
#define LIVE_PAGE_H

#include "face_report.h"

/* Whether a key is too long to guess, and can stand in a URL as it is. */
int live_page_accepts(const char *key);

/* `frame_path` is `page_path` and "/frame". Every other path gets a 404. */
void live_page_start(const char *page_path, const char *frame_path);

/* Copies the frame if a browser is waiting for one. It never waits for the network. */
void live_page_offer(const face_report *report, const uint8_t *rgb565, size_t bytes);

#endif
