// All that the runner needs of the Arduino core.
void setup();
void loop();

extern "C" void app_main()
{
    for (setup();;) loop();
}
