// Runs whatever model is stored in flash. If an SD card has a model.bin, that is stored first.
#include <SD.h>
#include <dlq_partition.h>

dlq_partition partition;
dlq_store store;
dlq_model model;
dlq_context context;

void stop(const char *cause)
{
    for (;; delay(1000)) Serial.println(cause);
}

void take_model_from_card()
{
    File file = SD.begin() ? SD.open("/model.bin") : File();
    if (!file) return;
    uint8_t piece[512];
    dlq_store_begin(&store, file.size());
    for (int count; (count = file.read(piece, sizeof piece)) > 0;)
        dlq_store_write(&store, piece, count);
    file.close();
    if (dlq_store_finish(&store, &model) == DLQ_OK)
        SD.rename("/model.bin", "/model.old"); // so that the next start does not store it again
    else
        Serial.println(store.error);
}

void setup()
{
    Serial.begin(115200);
    dlq_store_open(&store, dlq_find_partition(&partition, "models"), &model);
    take_model_from_card();
    dlq_status status = dlq_arena_alloc(&context, &model);
    if (status != DLQ_OK) stop(model.error ? model.error : dlq_status_text(status));
    dlq_facts facts = dlq_describe(&model);
    if (facts.input_count != 1 || facts.output_count != 1)
        stop("this sketch is for one input and one output");
    Serial.printf("running %s\n", facts.name);
}

void loop()
{
    static float *input = (float *)calloc(dlq_input(&model, 0).size, sizeof(float));
    static float *output = (float *)calloc(dlq_output(&model, 0).size, sizeof(float));
    // Put your readings into the input here.
    dlq_status status = dlq_run(&model, &context, NULL, &input, &output);
    if (status != DLQ_OK) Serial.println(dlq_status_text(status));
    for (int i = 0; status == DLQ_OK && i < (int)dlq_output(&model, 0).size && i < 16; i++)
        Serial.printf("%d %s: %g\n", i, dlq_label(&model, i), output[i]);
    delay(1000);
}
