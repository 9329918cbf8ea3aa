/* For the live page, copy this to wifi_credentials.h, which git ignores, and fill it in. */
#define WIFI_SSID ""
#define WIFI_PASSWORD ""

/* The page is at http://ADDRESS/PAGE_KEY, and whoever knows that sees the camera.
 * Make up 12 to 64 letters and digits. */
#define PAGE_KEY ""
